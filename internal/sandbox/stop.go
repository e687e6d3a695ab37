package sandbox

import (
	"context"
	"fmt"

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
