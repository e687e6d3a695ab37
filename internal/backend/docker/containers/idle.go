package containers

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

const (
	// idleWindow is how long a sandbox's use of the CPU is watched.
	idleWindow = time.Second
	// idleShare is the share of one CPU that an event loop may use while it only waits.
	idleShare = 0.01
)

// StillQuiet watches one sandbox again.
func StillQuiet(ctx context.Context, api client.APIClient, s backend.Sandbox, period time.Duration, now time.Time) bool {
	watched := []Sandbox{{Sandbox: s}}
	findQuiet(ctx, api, watched, period, now)
	return watched[0].Quiet
}

// findQuiet sets Quiet on the sandboxes that have logged nothing for the period, and that use no CPU.
// A sandbox whose log or counters cannot be read is not quiet.
func findQuiet(ctx context.Context, api client.APIClient, sandboxes []Sandbox, period time.Duration, now time.Time) {
	var candidates []*Sandbox
	for i := range sandboxes {
		sandboxes[i].Quiet = false
		if sandboxes[i].MayBeIdle(period, now) {
			candidates = append(candidates, &sandboxes[i])
		}
	}

	type sample struct {
		sandbox *Sandbox
		stats   container.StatsResponse
	}
	since := strconv.FormatInt(now.Add(-period).Unix(), 10)
	silent := engine.Map(api, candidates, func(s *Sandbox) sample {
		log, err := Logs(ctx, api, s.Sandbox, client.ContainerLogsOptions{Since: since, Tail: "1"})
		if err != nil || log != "" {
			return sample{}
		}
		stats, _ := engine.Stats(ctx, api, s.ID)
		return sample{s, stats}
	})
	silent = slices.DeleteFunc(silent, func(first sample) bool { return first.stats.Read.IsZero() })
	if len(silent) == 0 || parallel.Sleep(ctx, idleWindow) != nil {
		return
	}

	quiet := engine.Map(api, silent, func(first sample) bool {
		second, err := engine.Stats(ctx, api, first.sandbox.ID)
		share, known := engine.CountersOf(second).CPUShareSince(engine.CountersOf(first.stats))
		return err == nil && known && share < idleShare
	})
	for i, first := range silent {
		first.sandbox.Quiet = quiet[i]
	}
}

// Logs returns the end of a sandbox's log. The engine splits lines at 16 KiB, so options.Tail bounds its size.
func Logs(ctx context.Context, api client.APIClient, s backend.Sandbox, options client.ContainerLogsOptions) (string, error) {
	var log strings.Builder
	err := engine.Logs(ctx, api, &container.InspectResponse{ID: s.ID, Config: &container.Config{Tty: s.Terminal}}, options, &log)
	return log.String(), err
}
