package docker

import (
	"context"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress"
)

// Stop implements backend.Backend.
func (b *Backend) Stop(ctx context.Context, s backend.Sandbox) error {
	// Without a timeout here, the container's or the engine's own setting applies.
	var options client.ContainerStopOptions
	if s.NeverKilled {
		options.Timeout = new(int(s.StopTimeout.Seconds()))
	}
	ctx = engine.WithTimeout(ctx, engine.Timeout(engine.Slow(ctx))+s.StopTimeout)
	_, err := engine.CallOn(ctx, b.api.ContainerStop, s.ID, options)
	return engine.IgnoreNotFound(err)
}

// Pause implements backend.Backend.
func (b *Backend) Pause(ctx context.Context, id string) error {
	_, err := engine.CallOn(ctx, b.api.ContainerPause, id, client.ContainerPauseOptions{})
	return engine.IgnoreNotFound(err)
}

// Unpause implements backend.Backend.
func (b *Backend) Unpause(ctx context.Context, id string) error {
	_, err := engine.CallOn(ctx, b.api.ContainerUnpause, id, client.ContainerUnpauseOptions{})
	return engine.IgnoreNotFound(err)
}

// Remove implements backend.Backend.
func (b *Backend) Remove(ctx context.Context, id string, force bool) error {
	return engine.RemoveContainer(ctx, b.api, id, force)
}

// RemoveVolume implements backend.Backend.
func (b *Backend) RemoveVolume(ctx context.Context, name string) error {
	return engine.RemoveVolume(ctx, b.api, name)
}

// RemoveNetwork implements backend.Allowlister.
func (b *Backend) RemoveNetwork(ctx context.Context, s backend.Sandbox) error {
	return egress.Close(ctx, b.api, s.Labels)
}
