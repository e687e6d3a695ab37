package docker

import (
	"context"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Start implements backend.Backend.
func (b *Backend) Start(ctx context.Context, id string) error {
	_, err := engine.CallOn(engine.Slow(ctx), b.api.ContainerStart, id, client.ContainerStartOptions{})
	return goneIfNoContainer(err)
}

// Wait implements backend.Backend. It has no deadline, because a command may run for days.
func (b *Backend) Wait(ctx context.Context, id string) (int, error) {
	code, err := engine.Wait(ctx, b.api, id, container.WaitConditionNotRunning)
	return code, goneIfNoContainer(err)
}

// Exec implements backend.Backend.
func (b *Backend) Exec(ctx context.Context, id string, exec backend.Exec) (int, error) {
	options := client.ExecCreateOptions{Cmd: exec.Command, Env: exec.Env, User: exec.User, WorkingDir: exec.WorkingDir}
	code, err := engine.Exec(ctx, b.api, id, options, exec.Stdin, exec.Stdout, exec.Stderr)
	if errdefs.IsConflict(err) {
		return 0, failure.WithKind(sandbox.ErrNotRunning, err)
	}
	return code, goneIfNoContainer(err)
}

// goneIfNoContainer goes by the message too, because a missing network or volume is "not found" as well.
func goneIfNoContainer(err error) error {
	if errdefs.IsNotFound(err) && strings.Contains(err.Error(), "No such container") {
		return failure.WithKind(sandbox.ErrGone, err)
	}
	return err
}
