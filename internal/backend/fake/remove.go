package fake

import (
	"context"
	"errors"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/sandbox"
)

func ignoreGone(err error) error {
	if errors.Is(err, sandbox.ErrGone) {
		return nil
	}
	return err
}

// Stop implements backend.Backend.
func (b *Backend) Stop(ctx context.Context, s backend.Sandbox) error {
	return ignoreGone(b.with(ctx, Stop, s.ID, func(e *entry) error {
		b.exit(e, exitTerminated)
		return nil
	}))
}

// Pause implements backend.Backend.
func (b *Backend) Pause(ctx context.Context, id string) error {
	return ignoreGone(b.with(ctx, Pause, id, func(e *entry) error {
		if e.State != sandbox.StateRunning {
			return sandbox.ErrNotRunning
		}
		e.State = sandbox.StatePaused
		return nil
	}))
}

// Unpause implements backend.Backend.
func (b *Backend) Unpause(ctx context.Context, id string) error {
	return ignoreGone(b.with(ctx, "", id, func(e *entry) error {
		if e.State != sandbox.StatePaused {
			return errors.New("the sandbox is not paused")
		}
		e.State = sandbox.StateRunning
		return nil
	}))
}

// Remove implements backend.Backend.
func (b *Backend) Remove(ctx context.Context, id string, force bool) error {
	return ignoreGone(b.with(ctx, Remove, id, func(e *entry) error {
		if e.Running() && !force {
			return errors.New("the sandbox is running")
		}
		b.exit(e, backend.ExitKilled)
		b.remove(e)
		return nil
	}))
}

func (b *Backend) remove(e *entry) {
	delete(b.sandboxes, e.ID)
	for _, name := range e.AnonymousVolumes {
		delete(b.volumes, name)
	}
}

// RemoveVolume implements backend.Backend.
func (b *Backend) RemoveVolume(ctx context.Context, name string) error {
	return b.do(ctx, RemoveVolume, func() error {
		for _, e := range b.sandboxes {
			if slices.Contains(e.AnonymousVolumes, name) {
				return nil
			}
		}
		delete(b.volumes, name)
		return nil
	})
}

// RemoveNetwork implements backend.Allowlister.
func (b *Backend) RemoveNetwork(ctx context.Context, s backend.Sandbox) error {
	return b.do(ctx, "", func() error {
		delete(b.networks, s.Labels[sandbox.LabelID])
		return nil
	})
}
