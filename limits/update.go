package limits

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// updater changes the caps of containers that exist.
type updater struct {
	api    client.APIClient
	engine Caps
	force  bool
	// before, if set, runs when nothing is left to do but the update.
	before func() error
}

func (u updater) update(ctx context.Context, s containers.Sandbox, want Caps) Outcome {
	outcome := Outcome{ID: s.ID, Name: s.Name, Err: s.Unreadable}
	if outcome.Err != nil {
		return outcome
	}
	settings := s.Details.HostConfig.Resources
	outcome.Before, outcome.After = Of(settings), Of(settings)
	want = maps.Clone(want)
	// A memory cap that is unsafe now is no reason to leave the CPUs and processes uncapped.
	refusal := u.guardMemory(ctx, s, outcome.Before[Memory], want[Memory])
	if refusal != nil {
		delete(want, Memory)
	}
	var err error
	if len(want) > 0 {
		err = u.send(ctx, &outcome, translate(settings, want, u.engine))
	}
	outcome.Err = errors.Join(refusal, err)
	return outcome
}

// anyway names the commands, since watch and the dashboard, which show it too, have no -f.
const anyway = `"limits set" and "limits apply" set it anyway with -f`

// guardMemory refuses a cap below present use: cgroup v2 accepts one, and then kills the workload.
func (u updater) guardMemory(ctx context.Context, s containers.Sandbox, old, want int64) error {
	if u.force || want == 0 || !s.Running() || old != 0 && want >= old {
		return nil
	}
	stats, err := engine.Stats(ctx, u.api, s.ID)
	if err != nil {
		return fmt.Errorf("memory is not capped, because its use cannot be read (%s): %w", anyway, err)
	}
	if used := engine.MemoryInUse(stats.MemoryStats); used > want {
		return fmt.Errorf("it uses %s, so a memory cap of %s could kill it (%s)", units.Memory(used), units.Memory(want), anyway)
	}
	return nil
}

// send reads the result back, because the engine drops with a mere warning a cap that its kernel lacks.
func (u updater) send(ctx context.Context, outcome *Outcome, r request) error {
	if u.before != nil {
		if err := u.before(); err != nil {
			return err
		}
	}
	result, err := engine.CallOn(ctx, u.api.ContainerUpdate, outcome.ID, client.ContainerUpdateOptions{Resources: &r.settings})
	if err != nil {
		return fmt.Errorf("updating it: %w", err)
	}
	after, err := engine.Inspect(ctx, u.api, outcome.ID)
	if err != nil {
		outcome.After = nil
		return fmt.Errorf("reading its caps back: %w", err)
	}
	outcome.After = Of(after.HostConfig.Resources)
	outcome.Notes = slices.Concat(r.notes, result.Warnings)
	var dropped []error
	for _, resource := range Resources() {
		if want, asked := r.expected[resource]; asked && outcome.After[resource] != want {
			dropped = append(dropped, fmt.Errorf("the engine left %s at %s instead of %s",
				resource, resource.Format(outcome.After[resource]), resource.Format(want)))
		}
	}
	return errors.Join(dropped...)
}

// request is an update in the terms that the engine accepts, and what should come of it.
type request struct {
	settings container.Resources
	expected Caps
	notes    []string
}

// translate works around the engine's rules: zero means "leave it", and only a CPU quota
// and a process limit can be taken off. The other caps can only be raised to all there is.
func translate(old container.Resources, want, all Caps) request {
	r := request{expected: maps.Clone(want)}
	had := Of(old)
	raise := func(resource Resource) int64 {
		r.expected[resource] = all[resource]
		r.notes = append(r.notes, fmt.Sprintf("the engine cannot take a %s cap off, so it is raised to all that the engine has (%s)",
			resource, resource.Format(all[resource])))
		return all[resource]
	}
	// The engine refuses to mix its two ways of capping CPU.
	byQuota := old.NanoCPUs == 0 && (old.CPUQuota != 0 || old.CPUPeriod != 0)
	switch cpus, asked := want[CPUs]; {
	case !asked, cpus == 0 && had[CPUs] == 0:
	case byQuota && cpus == 0:
		r.settings.CPUQuota = -1
	case byQuota:
		r.settings.CPUQuota = cpus * containers.CPUPeriod(old) / units.NanoPerCPU
		r.expected[CPUs] = r.settings.CPUQuota * units.NanoPerCPU / containers.CPUPeriod(old)
	case cpus == 0:
		r.settings.NanoCPUs = raise(CPUs)
	default:
		r.settings.NanoCPUs = cpus
	}
	if memory, asked := want[Memory]; asked && (memory != 0 || had[Memory] != 0) {
		if memory == 0 {
			memory = raise(Memory)
		}
		// Memory alone is refused when it is above the old swap value, or when there is none.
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
