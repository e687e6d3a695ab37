package sandbox

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// markStop keeps the exit code from looking like a failure. On a full disk the stop matters more.
func markStop(ctx context.Context, api client.APIClient, s Sandbox) error {
	_, err := marks.Put(ctx, api, s.NewMark(marks.Stop), s.Marks.Of(marks.Stop))
	return engine.IgnoreFullDisk(err)
}

// Stop stops a running sandbox, without that counting as its failure.
func Stop(ctx context.Context, api client.APIClient, s Sandbox) error {
	if !s.RemovesItself() {
		if err := markStop(ctx, api, s); err != nil {
			return err
		}
	}
	// The container or the engine's settings say how long it gets to shut down, unless that is for ever.
	var options client.ContainerStopOptions
	if seconds := s.Details.Config.StopTimeout; seconds != nil && *seconds < 0 {
		options.Timeout = new(int(s.StopTimeout.Seconds()))
	}
	_, err := engine.CallOn(engine.WithTimeout(ctx, engine.Timeout(engine.Slow(ctx))+s.StopTimeout), api.ContainerStop, s.ID, options)
	if err = engine.IgnoreNotFound(err); err != nil {
		return fmt.Errorf("stopping it: %w", err)
	}
	return nil
}

// Halt ends a sandbox's work and keeps its files. One that a stop would remove is paused instead.
func Halt(ctx context.Context, api client.APIClient, s Sandbox) error {
	if !s.RemovesItself() {
		return Stop(ctx, api, s)
	}
	if err := markStop(ctx, api, s); err != nil || s.State == container.StatePaused {
		return err
	}
	if _, err := engine.CallOn(ctx, api.ContainerPause, s.ID, client.ContainerPauseOptions{}); engine.IgnoreNotFound(err) != nil {
		return fmt.Errorf("pausing it: %w", err)
	}
	return nil
}

// halted returns when Halt paused the sandbox, if it still is paused.
func (s Sandbox) halted() (time.Time, bool) {
	mark, marked := s.Marks.Latest(marks.Stop)
	return mark.Created, marked && s.RemovesItself() && s.State == container.StatePaused
}

// GoesInOnePass reports whether a prune removes the sandbox as soon as it is left over.
// An agent may still be at work in one that runs, so its files outlive it by minAge.
func (s Sandbox) GoesInOnePass(minAge time.Duration) bool {
	_, halted := s.halted()
	return !s.Running() || halted || minAge == 0
}
