package harness

import (
	"context"
	"errors"
	"io"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Start starts the command of a sandbox that [Client.Create] made, or of any of the project's stopped sandboxes.
// If it fails, [Client.Finish] removes a sandbox that has never run.
func (c *Client) Start(ctx context.Context, name string) error {
	if created := c.created.take(name); created != nil {
		defer created.release()
		return c.backend.Start(ctx, created.sandbox.ID)
	}
	s, _, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	defer c.created.take(s.ID).release()
	return c.backend.Start(ctx, s.ID)
}

// Wait returns the exit code of a sandbox's command once that has ended.
// For a sandbox that was never started, the error matches [sandbox.ErrNotRunning].
func (c *Client) Wait(ctx context.Context, name string) (exitCode int, err error) {
	s, _, err := c.find(ctx, name)
	if err != nil {
		return 0, err
	}
	if s.State == sandbox.StateCreated && !s.Exited() {
		return 0, failure.New(sandbox.ErrNotRunning, "%s has not been started", s.Name)
	}
	return c.backend.Wait(ctx, s.ID)
}

// ExecOptions describe a command to run in a sandbox.
type ExecOptions struct {
	Command []string
	// Env is added to the sandbox's own environment variables. It is written as [CreateOptions.Env] is.
	Env []string
	// User and WorkingDir are the sandbox's own if they are empty.
	User, WorkingDir string
	// Each stream may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec runs a command in a running sandbox, and returns its exit code. A code other than zero is no error.
// If ctx ends first, Exec returns, and the command runs on.
func (c *Client) Exec(ctx context.Context, name string, options ExecOptions) (exitCode int, err error) {
	if len(options.Command) == 0 {
		return 0, errors.New("there is no command to run")
	}
	env, err := environment(options.Env)
	if err != nil {
		return 0, err
	}
	s, _, err := c.find(ctx, name)
	if err != nil {
		return 0, err
	}
	if s.State != sandbox.StateRunning {
		return 0, failure.New(sandbox.ErrNotRunning, "%s is %s, so nothing can run in it", s.Name, s.State)
	}
	return c.backend.Exec(ctx, s.ID, backend.Exec{
		Command: options.Command, Env: env, User: options.User, WorkingDir: options.WorkingDir,
		Stdin: options.Stdin, Stdout: options.Stdout, Stderr: options.Stderr,
	})
}

// Logs returns the last lines that a sandbox wrote. The values of its environment variables are hidden in them,
// and a line is cut after 500 bytes.
func (c *Client) Logs(ctx context.Context, name string, lines int) ([]string, error) {
	survey, err := c.selected(ctx, Named(name))
	if err != nil {
		return nil, err
	}
	return backend.LastLogs(ctx, c.backend, survey.Sandboxes[0], max(lines, 0))
}
