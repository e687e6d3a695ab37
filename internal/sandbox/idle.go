package sandbox

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

const (
	idleWindow = time.Second
	// idleShare of one CPU is what an event loop that only waits may use.
	idleShare = 0.01
)

// mayBeIdle is the part of idleness that needs no watching.
func (s Sandbox) mayBeIdle(period time.Duration, now time.Time) bool {
	return s.State == container.StateRunning && s.Unreadable == nil && s.Owner.State != owner.Alive &&
		!s.Lease().holds(now) && now.Sub(s.Started) >= period
}

// findQuiet sets Quiet on the sandboxes that have logged nothing for period and use no CPU.
// One whose log or counters cannot be read is not quiet.
func findQuiet(ctx context.Context, api client.APIClient, sandboxes []Sandbox, period time.Duration, now time.Time) {
	type sample struct {
		sandbox *Sandbox
		stats   container.StatsResponse
	}
	var suspects []*Sandbox
	for i := range sandboxes {
		if sandboxes[i].Quiet = false; sandboxes[i].mayBeIdle(period, now) {
			suspects = append(suspects, &sandboxes[i])
		}
	}
	var silent []sample
	for _, first := range engine.Map(api, suspects, func(s *Sandbox) sample {
		var log strings.Builder
		since := strconv.FormatInt(now.Add(-period).Unix(), 10)
		if err := engine.Logs(ctx, api, s.Details, client.ContainerLogsOptions{Since: since, Tail: "1"}, &log); err != nil || log.Len() > 0 {
			return sample{}
		}
		stats, _ := engine.Stats(ctx, api, s.ID)
		return sample{s, stats}
	}) {
		if !first.stats.Read.IsZero() {
			silent = append(silent, first)
		}
	}
	if len(silent) == 0 || engine.Sleep(ctx, idleWindow) != nil {
		return
	}
	for i, quiet := range engine.Map(api, silent, func(first sample) bool {
		second, err := engine.Stats(ctx, api, first.sandbox.ID)
		share, known := engine.CPUShare(first.stats, second)
		return err == nil && known && share < idleShare
	}) {
		silent[i].sandbox.Quiet = quiet
	}
}
