package fake

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend"
)

// AddRepository makes a repository on this machine count as one in a sandbox, at the same path.
func (b *Backend) AddRepository(name, gitDir string) {
	b.change(name, func(e *entry) { e.gitDirs = append(e.gitDirs, gitDir) })
}

// FindRepositories implements backend.Backend. A sandbox's checkout must be at the same path on this machine.
func (b *Backend) FindRepositories(ctx context.Context, s backend.Sandbox) (found backend.Repositories, err error) {
	err = b.with(ctx, Find, s.ID, func(e *entry) error {
		found = backend.Repositories{GitDirs: e.gitDirs, Checkout: e.CheckoutPath()}
		return nil
	})
	return found, err
}

// Read implements backend.Backend. It runs the script with this machine's sh and git.
func (b *Backend) Read(ctx context.Context, s backend.Sandbox, reading backend.Reading) error {
	if err := b.with(ctx, Read, s.ID, func(*entry) error { return nil }); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "harness-fake")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", reading.Script, "sh"}, reading.Args...)...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", backend.ScratchVariable + "=" + scratch}, reading.Env...)
	cmd.Stdout, cmd.Stderr = reading.Stdout, &stderr
	err = cmd.Run()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() == exitNoSuchProgram {
		return backend.ErrNoGit
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, stderr.String())
	}
	return nil
}
