package sandbox

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/marks"
)

// Stop stops a running sandbox. It marks it first: without the mark, the exit code would look like a failure.
func Stop(ctx context.Context, api client.APIClient, s Sandbox) error {
	if !s.RemovesItself() {
		if _, err := marks.Put(ctx, api, s.NewMark(marks.Stop), s.Marks.Of(marks.Stop)); err != nil {
			return err
		}
	}
	// The timeout is explicit because a container may ask the engine to wait for ever.
	patient := engine.WithTimeout(ctx, engine.Timeout(ctx)+s.StopTimeout)
	_, err := engine.CallOn(patient, api.ContainerStop, s.ID, client.ContainerStopOptions{Timeout: new(int(s.StopTimeout.Seconds()))})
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
	if _, err := marks.Put(ctx, api, s.NewMark(marks.Stop), s.Marks.Of(marks.Stop)); err != nil || s.State == container.StatePaused {
		return err
	}
	if _, err := engine.CallOn(ctx, api.ContainerPause, s.ID, client.ContainerPauseOptions{}); engine.IgnoreNotFound(err) != nil {
		return fmt.Errorf("pausing it: %w", err)
	}
	return nil
}

// Halted returns when Halt paused the sandbox, if it still is paused.
func (s Sandbox) Halted() (time.Time, bool) {
	mark, marked := s.Marks.Latest(marks.Stop)
	return mark.Created, marked && s.RemovesItself() && s.State == container.StatePaused
}
