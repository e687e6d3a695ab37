package harness

import (
	"context"
	"errors"
	"fmt"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Start starts the command of a sandbox that [Client.Create] made, or of any of the project's stopped sandboxes.
// It returns when the sandbox's setup is over. If that failed, the error matches [sandbox.ErrSetupFailed].
// If Start fails, [Client.Finish] removes a sandbox that has never run.
func (c *Client) Start(ctx context.Context, name string) error {
	if created := c.created.take(name); created != nil {
		return c.startCreated(ctx, created)
	}
	results, err := c.Resume(ctx, Named(name))
	if len(results) == 1 && results[0].Err != nil {
		return results[0].Err
	}
	return err
}

func (c *Client) startCreated(ctx context.Context, created *createdSandbox) error {
	// After an abandoned request, nobody would know whether the sandbox runs.
	err := c.backend.Start(context.WithoutCancel(ctx), created.Sandbox.ID)
	created.release()
	if err != nil {
		return err
	}
	return lifecycle.AwaitSetup(ctx, c.backend, created.Sandbox)
}

// Resume starts stopped sandboxes again, each after its services. It makes them in use again, even if their owner has
// died or they were released, and does that also for those that are still running. Their timeouts begin anew.
// Of a sandbox that is still running, it starts the services and the relay that are down.
func (c *Client) Resume(ctx context.Context, selection Selection) ([]Result, error) {
	found, err := c.toChange(ctx, selection)
	if err != nil {
		return nil, err
	}
	failures, end := lifecycle.Resume(ctx, c.backend, c.Project(), found.Survey)
	defer func() { c.warn(end()) }()
	results := parallel.Map(c.backend.Concurrency(), indexesOf(failures), func(i int) Result {
		s := found.Sandboxes[i]
		result := Result{ID: s.ID, Name: s.Name, Change: Unchanged, Err: failures[i]}
		switch {
		case result.Err != nil:
		case s.State != sandbox.StateRunning:
			result.Err = c.startAgain(ctx, s)
		case s.HasCompanions() || s.HasProxy():
			result.Err = lifecycle.PrepareToStartAgain(ctx, c.backend, s)
			// If the sandbox has ended meanwhile, no prune would stop what was started after that.
			c.readAndTidy(context.WithoutCancel(ctx), s)
		}
		if result.Err == nil {
			result.Change = Running
		}
		return result
	})
	c.warnOfUnenforcedDiskLimits(ctx, found.Sandboxes...)
	return results, failuresIn(results)
}

func (c *Client) startAgain(ctx context.Context, s backend.Sandbox) error {
	defer c.created.take(s.ID).release()
	if err := lifecycle.PrepareToStartAgain(ctx, c.backend, s); err != nil {
		return err
	}
	err := c.backend.Start(ctx, s.ID)
	if err == nil {
		err = lifecycle.AwaitSetup(ctx, c.backend, s)
	}
	if err != nil {
		c.readAndTidy(context.WithoutCancel(ctx), s)
	}
	return err
}

// AttachOptions say how to come back to a sandbox.
type AttachOptions struct {
	// Connect joins the caller's streams to the sandbox, and returns when its command has ended or the person has left.
	Connect func(ctx context.Context, s sandbox.Sandbox) error
	// Start accepts a stopped sandbox. Connect then has to start its command.
	// The services that are down are started, whether or not the sandbox has stopped.
	Start bool
}

// Attach makes a running sandbox in use again, as [Client.Resume] does, and calls Connect. No prune takes the sandbox
// until that has returned. Attach returns Connect's error, and the sandbox as it is then. It removes nothing.
// Meanwhile it enforces the sandbox's disk limit.
func (c *Client) Attach(ctx context.Context, name string, options AttachOptions) (sandbox.Sandbox, error) {
	s, found, err := c.find(ctx, name)
	switch {
	case err != nil:
		return sandbox.Sandbox{}, err
	case options.Connect == nil:
		return s.Sandbox, errors.New("there is nothing to attach: AttachOptions.Connect is not set")
	case s.State != sandbox.StateRunning && (s.Running() || !options.Start):
		return s.Sandbox, notRunning(s, "nothing can attach to it")
	}
	failures, end := lifecycle.Resume(ctx, c.backend, c.Project(), found.Survey)
	defer func() { c.warn(end()) }()
	if err = failures[0]; err == nil && options.Start {
		err = lifecycle.PrepareToStartAgain(ctx, c.backend, s)
	}
	if err != nil {
		return s.Sandbox, fmt.Errorf("%s: %w", s.Name, err)
	}
	stopEnforcing := c.EnforceDiskLimit(ctx, s.ID)
	err = options.Connect(ctx, s.Sandbox)
	stopEnforcing()
	ctx = context.WithoutCancel(ctx)
	s = c.readAndTidy(ctx, s)
	// The marks say whether it was stopped for its disk limit. Without them, only that explanation is missing.
	if index, err := marks.Read(ctx, c.backend, marks.Filter{Project: c.Project(), Sandbox: s.ID}); err == nil {
		s.SetMarks(index[s.ID], found.Host.Now())
	}
	if s.Running() {
		c.warnOfUnenforcedDiskLimits(ctx, s)
	}
	return s.Sandbox, err
}

// readAndTidy reads a sandbox again, and stops its services if it has stopped. If it cannot be read, it is returned as it was.
func (c *Client) readAndTidy(ctx context.Context, s backend.Sandbox) backend.Sandbox {
	now, err := c.backend.Inspect(ctx, s, backend.InspectOptions{})
	if err != nil {
		return s
	}
	if !now.Running() {
		c.warn(lifecycle.StopCompanions(ctx, c.backend, now))
	}
	return now
}

func notRunning(s backend.Sandbox, consequence string) error {
	if s.Starting {
		return failure.New(sandbox.ErrNotRunning, "%s is still being started, so %s", s.Name, consequence)
	}
	if s.Running() {
		return failure.New(sandbox.ErrNotRunning, "%s is %s, so %s", s.Name, s.State, consequence)
	}
	return failure.New(sandbox.ErrNotRunning, "%s is not running, so %s. To start it again: docker harness sandboxes start %[1]s. "+
		"To look at its files: docker harness shell %[1]s", s.Name, consequence)
}

func indexesOf[T any](items []T) []int {
	indexes := make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
