package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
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
		return fmt.Errorf(`its runtime shows its files only to a program that runs in it, which takes "docker unpause %s"`, s.Name)
	}
	ctx, progress := engine.NewStream(ctx)
	defer func() { err = progress.End(err) }()
	var stderr text.FirstBytes
	code, err := engine.Exec(ctx, b.api, s.ID, client.ExecCreateOptions{Cmd: command, WorkingDir: "/"}, nil, io.MultiWriter(stdout, progress), &stderr)
	return cmp.Or(err, backend.ScriptError(code, stderr))
}
