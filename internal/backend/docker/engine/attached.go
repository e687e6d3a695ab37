package engine

import (
	"context"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// RunAttached starts a container, passes on its output until it exits, and returns its exit code and the start of its
// error output. It fails if the container prints nothing for as long as a Slow request may take.
func RunAttached(ctx context.Context, api client.APIClient, id string, stdout io.Writer) (stderr text.FirstBytes, code int, err error) {
	ctx, progress := NewStream(ctx)
	defer func() { err = progress.End(err) }()
	stream, err := Hijack(ctx, func(ctx context.Context) (client.ContainerAttachResult, error) {
		return api.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	}, func(late client.ContainerAttachResult) { late.Close() })
	if err != nil {
		return nil, 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if _, err := CallOn(Slow(ctx), api.ContainerStart, id, client.ContainerStartOptions{}); err != nil {
		return nil, 0, err
	}
	if _, err := stdcopy.StdCopy(io.MultiWriter(stdout, progress), &stderr, stream.Reader); err != nil {
		return nil, 0, err
	}
	code, err = Do(ctx, func(ctx context.Context) (int, error) {
		return Wait(ctx, api, id, container.WaitConditionNotRunning)
	})
	return stderr, code, err
}
