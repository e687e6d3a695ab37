package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// This file reads the work of a running sandbox whose runtime keeps its files from the engine.

// searchInside finds the repositories outside the sandbox's mounts.
func (b *Backend) searchInside(ctx context.Context, s backend.Sandbox) ([]string, error) {
	var mounted []string
	for _, m := range s.Mounts {
		mounted = append(mounted, m.Destination)
	}
	var output strings.Builder
	err := b.runInside(ctx, s, backend.FindCommand("", mounted...), &output)
	return backend.ParseFound(output.String()), err
}

func (b *Backend) runInside(ctx context.Context, s backend.Sandbox, command []string, stdout io.Writer) (err error) {
	if s.State == sandbox.StatePaused {
		return errors.New("it is paused, and its runtime shows its files only to a program that runs in it")
	}
	ctx, progress := engine.NewStream(ctx)
	defer func() { err = progress.End(err) }()
	var stderr engine.FirstBytes
	code, err := engine.Exec(ctx, b.api, s.ID, client.ExecCreateOptions{Cmd: command, WorkingDir: "/"}, nil, io.MultiWriter(stdout, progress), &stderr)
	switch {
	case err != nil || code == 0:
		return err
	case code == 127:
		return backend.ErrNoGit
	}
	return fmt.Errorf("a script in it exited with code %d: %s", code, stderr)
}
