package lifecycle

import (
	"context"
	"fmt"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/sandbox"
)

// saveAndStop is stopOrPause for a sandbox whose verdict does not matter, so that it need not be read again after the saving.
// If its work cannot be saved, it runs on, and the error matches sandbox.ErrUnsavedWork.
func (r Remover) saveAndStop(ctx context.Context, s backend.Sandbox) ([]sandbox.Work, error) {
	work, err := r.saveBeforeStop(ctx, s)
	if err != nil {
		return nil, err
	}
	return work, stopOrPause(ctx, r.Backend, s)
}

// stopOrPause ends a sandbox's work and keeps its files. A sandbox that a stop would remove is paused instead.
func stopOrPause(ctx context.Context, b backend.Backend, s backend.Sandbox) error {
	// The mark keeps the exit code from counting as a failure. On a full disk, the stop matters more than that.
	_, err := marks.Put(ctx, b, s.NewMark(marks.Stop), s.Marks.Of(marks.Stop))
	switch err = marks.IgnoreFullDisk(err); {
	case err != nil:
		return err
	case !s.AutoRemove:
		if err := stop(ctx, b, s); err != nil {
			return err
		}
		return StopCompanions(ctx, b, s)
	case s.State == sandbox.StatePaused:
		return nil
	}
	if err := b.Pause(ctx, s.ID); err != nil {
		return fmt.Errorf("pausing it: %w", err)
	}
	return nil
}

func stop(ctx context.Context, b backend.Backend, s backend.Sandbox) error {
	if err := b.Stop(ctx, s); err != nil {
		return fmt.Errorf("stopping it: %w", err)
	}
	return nil
}
