package dockertest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// SetStats sets the counters that ContainerStats reports while the container runs. Read is the time of each request.
func (e *Engine) SetStats(ref string, stats container.StatsResponse) {
	defer e.lock()()
	must(e.findContainer(ref)).stats = clone(stats)
}

// SetTop sets the table that ContainerTop reports, whatever its arguments.
func (e *Engine) SetTop(ref string, titles []string, processes ...[]string) {
	defer e.lock()()
	must(e.findContainer(ref)).top = clone(client.ContainerTopResult{Titles: titles, Processes: processes})
}

// ContainerStats implements client.APIClient. It always sends a single sample.
func (e *Engine) ContainerStats(
	ctx context.Context, ref string, _ client.ContainerStatsOptions,
) (client.ContainerStatsResult, error) {
	return onContainer(ctx, e, "ContainerStats", ref, func(c *containerRecord) (client.ContainerStatsResult, error) {
		var stats container.StatsResponse
		if c.State.Running {
			stats = c.stats
			stats.Read = time.Now()
			limit := cmp.Or(c.HostConfig.Memory, e.info.MemTotal)
			stats.MemoryStats.Limit = cmp.Or(stats.MemoryStats.Limit, uint64(max(limit, 0)))
		}
		stats.ID, stats.Name = c.ID, c.Name
		return client.ContainerStatsResult{Body: io.NopCloser(bytes.NewReader(must(json.Marshal(stats))))}, nil
	})
}

// ContainerTop implements client.APIClient.
func (e *Engine) ContainerTop(ctx context.Context, ref string, _ client.ContainerTopOptions) (client.ContainerTopResult, error) {
	return onContainer(ctx, e, "ContainerTop", ref, func(c *containerRecord) (client.ContainerTopResult, error) {
		if !c.State.Running {
			return client.ContainerTopResult{}, notRunning(c)
		}
		return clone(c.top), nil
	})
}

// ContainerUpdate implements client.APIClient. As on a real engine, a zero changes nothing, and a limit
// that Info says the kernel lacks is dropped with a warning.
func (e *Engine) ContainerUpdate(
	ctx context.Context, ref string, options client.ContainerUpdateOptions,
) (client.ContainerUpdateResult, error) {
	return onContainer(ctx, e, "ContainerUpdate", ref, func(c *containerRecord) (result client.ContainerUpdateResult, _ error) {
		update, have := *clone(cmp.Or(options.Resources, &container.Resources{})), &c.HostConfig.Resources
		result.Warnings = e.dropUnsupported(&update)
		if err := e.checkUpdate(*have, update); err != nil {
			return result, err
		}
		have.NanoCPUs = cmp.Or(update.NanoCPUs, have.NanoCPUs)
		have.CPUQuota = cmp.Or(update.CPUQuota, have.CPUQuota)
		have.CPUPeriod = cmp.Or(update.CPUPeriod, have.CPUPeriod)
		have.CPUShares = cmp.Or(update.CPUShares, have.CPUShares)
		have.Memory = cmp.Or(update.Memory, have.Memory)
		have.MemorySwap = cmp.Or(update.MemorySwap, have.MemorySwap)
		have.MemoryReservation = cmp.Or(update.MemoryReservation, have.MemoryReservation)
		have.PidsLimit = cmp.Or(update.PidsLimit, have.PidsLimit)
		if options.RestartPolicy != nil {
			c.HostConfig.RestartPolicy = *options.RestartPolicy
		}
		e.emitContainer(c, events.ActionUpdate, nil)
		return result, nil
	})
}

func (e *Engine) dropUnsupported(update *container.Resources) (warnings []string) {
	if update.Memory > 0 && !e.info.MemoryLimit {
		update.Memory, update.MemorySwap = 0, -1
		warnings = append(warnings, "Your kernel does not support memory limit capabilities. Limitation discarded.")
	}
	if update.Memory > 0 && update.MemorySwap != -1 && !e.info.SwapLimit {
		update.MemorySwap = -1
		warnings = append(warnings, "Your kernel does not support swap limit capabilities. Memory limited without swap.")
	}
	if update.PidsLimit != nil && !e.info.PidsLimit {
		update.PidsLimit = nil
		warnings = append(warnings, "Your kernel does not support PIDs limit capabilities. PIDs limit discarded.")
	}
	return warnings
}

func (e *Engine) checkUpdate(have, update container.Resources) error {
	switch {
	case update.Memory != 0 && update.Memory < 6<<20:
		return refuse(errdefs.ErrInvalidArgument, "Minimum memory limit allowed is 6MB")
	case update.MemorySwap > 0 && update.MemorySwap < update.Memory:
		return refuse(errdefs.ErrInvalidArgument, "Minimum memoryswap limit should be larger than memory limit")
	case update.NanoCPUs < 0 || update.NanoCPUs > int64(e.info.NCPU)*1e9:
		return refuse(errdefs.ErrInvalidArgument,
			"range of CPUs is from 0.01 to %d.00, as there are only %d CPUs available", e.info.NCPU, e.info.NCPU)
	case update.Memory > 0 && update.MemorySwap == 0 && have.MemorySwap != -1 && update.Memory > have.MemorySwap:
		return Conflict("Memory limit should be smaller than already set memoryswap limit, " +
			"update the memoryswap at the same time")
	case update.NanoCPUs > 0 && (have.CPUQuota > 0 || have.CPUPeriod > 0):
		return Conflict("Conflicting options: Nano CPUs cannot be updated as CPU Quota has already been set")
	case have.NanoCPUs > 0 && (update.CPUQuota > 0 || update.CPUPeriod > 0):
		return Conflict("Conflicting options: CPU Quota cannot be updated as NanoCPUs has already been set")
	}
	return nil
}
