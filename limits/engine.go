package limits

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

type enginePlace struct {
	marks.Store

	api client.APIClient
}

func newEnginePlace(api client.APIClient) enginePlace { return enginePlace{engine.Marks(api), api} }

func (e enginePlace) Concurrency() int { return engine.Concurrency(e.api) }

func (enginePlace) canForce() bool { return true }

func (enginePlace) check(Caps) error { return nil }

func (e enginePlace) survey(ctx context.Context, query backend.Query) (survey, error) {
	read, err := containers.Read(ctx, e.api, query)
	found := survey{host: read.Host.Summary(), marks: read.Marks, kernelChecksUse: read.Host.CgroupVersion == "1"}
	for _, c := range read.Sandboxes {
		s := subject{Sandbox: c.Sandbox, memoryWithSwap: c.Limits.MemoryBytes}
		if c.Details != nil {
			s.settings = c.Details.HostConfig.Resources
		}
		if read.Host.SwapLimit && s.settings.MemorySwap != 0 {
			s.memoryWithSwap = max(s.settings.MemorySwap, 0)
		}
		found.sandboxes = append(found.sandboxes, s)
	}
	return found, err
}

func (e enginePlace) memoryInUse(ctx context.Context, id string) (int64, error) {
	stats, err := engine.Stats(ctx, e.api, id)
	return engine.MemoryInUse(stats.MemoryStats), err
}

// resize inspects the container afterwards, because the engine drops a limit that the kernel lacks with only a warning.
func (e enginePlace) resize(ctx context.Context, s subject, want, totals Caps) (Caps, []string, error) {
	r := translate(s.settings, want, totals)
	result, err := engine.CallOn(ctx, e.api.ContainerUpdate, s.ID, client.ContainerUpdateOptions{Resources: &r.settings})
	if err != nil {
		// runsc has no command for an update, and answers with the whole of its help.
		if cause, _, isHelp := strings.Cut(err.Error(), ": Usage:"); isHelp && s.IsolatedBy != "" {
			err = failure.New(err, `its runtime %s did not change its limits, so give them to a new sandbox, as with "run --memory" (%s)`, s.IsolatedBy, cause)
		}
		return withoutDisk(OfLimits(s.Limits)), nil, fmt.Errorf("updating it: %w", err)
	}
	details, err := engine.Inspect(ctx, e.api, s.ID)
	if err != nil {
		return nil, nil, fmt.Errorf("reading its limits after the update: %w", err)
	}
	after := Of(details.HostConfig.Resources)
	var dropped []error
	for _, resource := range Resources() {
		if want, asked := r.expected[resource]; asked && after[resource] != want {
			dropped = append(dropped, fmt.Errorf("the engine left %s at %s instead of %s",
				resource, resource.Format(after[resource]), resource.Format(want)))
		}
	}
	return after, slices.Concat(r.notes, result.Warnings), errors.Join(dropped...)
}

// request is an update in the terms that the engine accepts, with the limits that should result from it.
type request struct {
	settings container.Resources
	expected Caps
	notes    []string
}

// translate turns the wanted limits into an update. To the engine, zero means "no change", and only a CPU quota
// and a process limit can be removed. The other limits are raised to the engine's total instead.
func translate(old container.Resources, want, totals Caps) request {
	r := request{expected: maps.Clone(want)}
	had := Of(old)
	raiseToTotal := func(resource Resource) int64 {
		r.expected[resource] = totals[resource]
		r.notes = append(r.notes, fmt.Sprintf(
			"the engine cannot remove a %s limit, so it is raised to the engine's total (%s)",
			resource, resource.Format(totals[resource])))
		return totals[resource]
	}
	// The engine refuses to mix its two ways of limiting CPU.
	byQuota := old.NanoCPUs == 0 && (old.CPUQuota != 0 || old.CPUPeriod != 0)
	cpus, asked := want[CPUs]
	switch {
	case !asked, cpus == 0 && had[CPUs] == 0:
	case byQuota && cpus == 0:
		r.settings.CPUQuota = -1
	case byQuota:
		r.settings.CPUQuota = cpus * containers.CPUPeriod(old) / units.NanoPerCPU
		r.expected[CPUs] = r.settings.CPUQuota * units.NanoPerCPU / containers.CPUPeriod(old)
	case cpus == 0:
		r.settings.NanoCPUs = raiseToTotal(CPUs)
	default:
		r.settings.NanoCPUs = cpus
	}
	memory, asked := want[Memory]
	if asked && (memory != 0 || had[Memory] != 0) {
		if memory == 0 {
			memory = raiseToTotal(Memory)
		}
		// The engine refuses Memory without MemorySwap if the old MemorySwap is lower or not set.
		r.settings.Memory, r.settings.MemorySwap = memory, memory
		if old.MemoryReservation > memory {
			r.settings.MemoryReservation = memory
		}
	}
	if pids, asked := want[PIDs]; asked {
		if pids == 0 {
			pids = -1
		}
		r.settings.PidsLimit = &pids
	}
	return r
}
