// Package usage measures the CPU, memory and processes that sandboxes use.
package usage

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// tenant is a container that takes memory.
type tenant struct {
	id  string
	cap int64
	// growsTo is what it is expected to reach, and zero once it has settled.
	growsTo int64
	err     error
}

// ReadRoom measures the room. If the containers' caps alone leave enough,
// it counts each at its cap, because a sample takes up to a second on Engine 20.10.
// Started leaves out those that have ended unless withEnded is set, since the engine may hold thousands.
func ReadRoom(ctx context.Context, api client.APIClient, host engine.Host, enough int64, withEnded bool) (backend.Memory, error) {
	var filters client.Filters
	if !withEnded {
		filters = client.Filters{}.Add("status", string(container.StateRunning), string(container.StatePaused))
	}
	return readRoom(ctx, api, host, filters, enough, nil)
}

// MeasureRoom measures the room exactly. It takes no second sample of the sandboxes in uses.
func MeasureRoom(ctx context.Context, api client.APIClient, host engine.Host, uses []Use) (backend.Memory, error) {
	known := map[string]int64{}
	for _, use := range uses {
		if use.MemoryBytes != nil && !use.folded {
			known[use.ID] = *use.MemoryBytes
		}
	}
	return readRoom(ctx, api, host, nil, math.MaxInt64, known)
}

func stillRuns(ctx context.Context, api client.APIClient, id string) bool {
	details, err := engine.Inspect(ctx, api, id)
	return !errdefs.IsNotFound(err) && (err != nil || details.State.Running)
}

func readRoom(ctx context.Context, api client.APIClient, host engine.Host, filters client.Filters, enough int64, known map[string]int64) (backend.Memory, error) {
	room := backend.Memory{Total: host.MemTotal, Started: map[string]bool{}}
	listed, err := engine.ContainersWhere(ctx, api, filters)
	if err != nil {
		return room, err
	}
	listed = slices.DeleteFunc(listed, func(c container.Summary) bool {
		room.Started[c.Labels[sandbox.LabelID]] = c.State != container.StateCreated
		return c.State != container.StateRunning && c.State != container.StatePaused
	})
	tenants := engine.Map(api, listed, func(c container.Summary) tenant { return readTenant(ctx, api, c, host) })
	var atMost int64
	for _, t := range tenants {
		if atMost += t.cap; t.cap == 0 {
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
	for i, s := range engine.Map(api, tenants, func(t tenant) sample {
		if used, ok := known[t.id]; ok {
			return sample{used: used}
		}
		stats, err := engine.Stats(ctx, api, t.id)
		// A container that goes while it is sampled gives any of several errors.
		if err != nil && !stillRuns(ctx, api, t.id) {
			err = nil
		}
		return sample{engine.MemoryInUse(stats.MemoryStats), err}
	}) {
		room.Used += s.used
		room.Pending += max(tenants[i].growsTo-s.used, 0)
		err = errors.Join(err, s.err)
	}
	return room, err
}

func readTenant(ctx context.Context, api client.APIClient, c container.Summary, host engine.Host) tenant {
	details, err := engine.Inspect(ctx, api, c.ID)
	if err != nil {
		return tenant{id: c.ID, err: engine.IgnoreNotFound(err)}
	}
	t := tenant{id: c.ID, cap: details.HostConfig.Memory}
	// A cap of all that the engine has is one that was lifted.
	if t.cap >= host.MemTotal {
		t.cap = 0
	}
	if started, _ := time.Parse(time.RFC3339Nano, details.State.StartedAt); host.Now().Sub(started) < backend.GrowthPeriod {
		if t.growsTo = t.cap; c.Labels[sandbox.LabelProject] != "" {
			t.growsTo = backend.MemoryNeed(t.cap)
		}
	}
	return t
}
