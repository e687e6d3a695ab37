package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Fetch brings a sandbox's work to the repository of Dir. Work that it cannot fetch is returned with its Problem.
func (k Keeper) Fetch(ctx context.Context, s backend.Sandbox) ([]sandbox.Work, error) {
	return k.withWork(ctx, s, func(c *capture) error { return k.fetch(ctx, c) })
}

// FetchToSource is Fetch for the work that was made from a repository on this machine, to which it goes.
func (k Keeper) FetchToSource(ctx context.Context, s backend.Sandbox) ([]sandbox.Work, error) {
	return k.withWork(ctx, s, func(c *capture) error {
		if c.source == "" {
			return nil
		}
		return c.fetchTo(ctx, c.source, k.Dockerfiles)
	})
}

// FetchSaved is Fetch for work from the store.
func (k Keeper) FetchSaved(ctx context.Context, saved Saved) sandbox.Work {
	work := saved.Work
	if err := saved.open(func(c *capture) error {
		defer func() { work = c.Work }()
		return k.fetch(ctx, c)
	}); err != nil {
		work.Problem = text.ErrorOnOneLine(err)
	}
	return work
}

// LookAtSaved returns saved work, with the state fetched if the repository of Dir has it.
func (k Keeper) LookAtSaved(ctx context.Context, saved Saved) sandbox.Work {
	c := saved.capture
	c.isIn(ctx, c.commonDirOf(ctx, k.Dir), anyRef)
	return c.Work
}

func (k Keeper) fetch(ctx context.Context, c *capture) error {
	commonDir := cmp.Or(c.commonDirOf(ctx, k.Dir), c.source)
	if commonDir == "" {
		return fmt.Errorf(`%s is not in a git repository that you can use. Run the command in a clone, or after "git init"`, k.Dir)
	}
	return c.fetchTo(ctx, commonDir, k.Dockerfiles)
}

// withWork calls use for the work in each of a sandbox's repositories. An error of use becomes the work's Problem.
func (k Keeper) withWork(ctx context.Context, s backend.Sandbox, use func(*capture) error) ([]sandbox.Work, error) {
	found, err := k.Find(ctx, s)
	if err != nil {
		return nil, err
	}
	r, err := k.read(ctx, s, found, withObjects)
	if err != nil {
		return nil, fmt.Errorf("its work cannot be read: %w", err)
	}
	defer r.close()
	for _, c := range r.captures {
		if c.Problem != "" {
			continue
		}
		if err := use(c); err != nil {
			c.Problem = text.ErrorOnOneLine(err)
		}
	}
	return workOf(r.captures), nil
}
