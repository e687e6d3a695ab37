// Package usage measures the CPU, memory and processes that sandboxes use.
package usage

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// consumer is a running container, of any project or none.
type consumer struct {
	id    string
	limit int64
	// growsTo is the memory that it is expected to reach. It is zero unless the container has just started.
	growsTo int64
	err     error
}

// ReadRoom measures the engine's free memory. If enough bytes are free even with every container at its limit,
// it counts each at its limit, because a sample takes up to a second on Engine 20.10.
// Memory.Started leaves out the containers that have ended unless withEnded is set, because there may be thousands.
func ReadRoom(
	ctx context.Context, api client.APIClient, host engine.Host, enough int64, withEnded bool,
) (backend.Memory, error) {
	var filters client.Filters
	if !withEnded {
		filters = client.Filters{}.Add("status", string(container.StateRunning), string(container.StatePaused))
	}
	return readRoom(ctx, api, host, filters, enough, nil)
}

// measureRoom measures the free memory exactly. It takes no second sample of the sandboxes in uses.
func measureRoom(ctx context.Context, api client.APIClient, host engine.Host, uses []Use) (backend.Memory, error) {
	known := map[string]int64{}
	for _, use := range uses {
		if use.MemoryBytes != nil && !use.summed {
			known[use.ID] = *use.MemoryBytes
		}
	}
	return readRoom(ctx, api, host, nil, math.MaxInt64, known)
}

func readRoom(
	ctx context.Context, api client.APIClient, host engine.Host,
	filters client.Filters, enough int64, known map[string]int64,
) (backend.Memory, error) {
	room := backend.Memory{Total: host.MemTotal, Started: map[string]bool{}}
	if err := host.CheckMeasures(); err != nil {
		return room, err
	}
	listed, err := engine.ContainersWhere(ctx, api, filters)
	if err != nil {
		return room, err
	}
	listed = slices.DeleteFunc(listed, func(c container.Summary) bool {
		room.Started[c.Labels[sandbox.LabelID]] = c.State != container.StateCreated
		return c.State != container.StateRunning && c.State != container.StatePaused
	})
	consumers := engine.Map(api, listed, func(c container.Summary) consumer { return readConsumer(ctx, api, c, host) })
	var atMost int64
	for _, t := range consumers {
		atMost += t.limit
		if t.limit == 0 {
			atMost += room.Total
		}
		err = errors.Join(err, t.err)
	}
	if err != nil || room.Total-atMost >= enough {
		room.Used = atMost
		return room, err
	}
	type sample struct {
		used int64
		err  error
	}
	samples := engine.Map(api, consumers, func(t consumer) sample {
		if used, ok := known[t.id]; ok {
			return sample{used: used}
		}
		stats, err := engine.StatsOfListed(ctx, api, t.id)
		return sample{engine.MemoryInUse(stats.MemoryStats), err}
	})
	for i, s := range samples {
		room.Used += s.used
		room.Pending += max(consumers[i].growsTo-s.used, 0)
		err = errors.Join(err, s.err)
	}
	return room, err
}

func readConsumer(ctx context.Context, api client.APIClient, c container.Summary, host engine.Host) consumer {
	details, err := engine.Inspect(ctx, api, c.ID)
	if err != nil {
		return consumer{id: c.ID, err: engine.IgnoreNotFound(err)}
	}
	t := consumer{id: c.ID, limit: details.HostConfig.Memory}
	// A limit cannot be removed from a container, so it is raised to all the engine's memory instead.
	if t.limit >= host.MemTotal {
		t.limit = 0
	}
	started, _ := time.Parse(time.RFC3339Nano, details.State.StartedAt)
	if host.Now().Sub(started) < backend.GrowthPeriod {
		t.growsTo = t.limit
		if c.Labels[sandbox.LabelProject] != "" {
			t.growsTo = backend.MemoryNeed(t.limit)
		}
	}
	return t
}
