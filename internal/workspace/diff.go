package workspace

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Diff says where and how work is shown.
type Diff struct {
	To io.Writer
	// Stat shows a line for each file in place of its changes.
	Stat bool
	// Before is called before the changes of each repository. The second argument is false if the commit that the work
	// started from is not on this machine. What is shown is then the first MiB of the sandbox's own account.
	Before func(work sandbox.Work, checked bool)
}

// Show writes the changes of a sandbox's work against the commit that it started from. It changes no repository.
func (k Keeper) Show(ctx context.Context, s backend.Sandbox, diff Diff) ([]sandbox.Work, error) {
	return k.withWork(ctx, s, func(c *capture) error { return k.show(ctx, c, diff) })
}

// ShowSaved is Show for work from the store.
func (k Keeper) ShowSaved(ctx context.Context, saved Saved, diff Diff) error {
	return saved.open(func(c *capture) error { return k.show(ctx, c, diff) })
}

func (k Keeper) show(ctx context.Context, c *capture, diff Diff) error {
	quarantine, err := c.quarantine(ctx, cmp.Or(c.source, c.commonDirOf(ctx, k.Dir)))
	if errors.Is(err, errLacksBase) {
		diff.Before(c.Work, false)
		return c.showOwnPatch(ctx, diff)
	}
	if err != nil {
		return err
	}
	defer quarantine.Remove()
	return c.showFrom(ctx, quarantine, diff)
}

func (c *capture) showFrom(ctx context.Context, objects git.Temporary, diff Diff) error {
	base, err := c.baseIn(ctx, objects)
	if err != nil {
		return err
	}
	format := "--binary"
	if diff.Stat {
		format = "--stat"
	}
	diff.Before(c.Work, true)
	return objects.Stream(ctx, nil, diff.To, "diff-tree", "-r", "--find-renames", format, base, c.Tips[0].Commit)
}

func (c *capture) showOwnPatch(ctx context.Context, diff Diff) error {
	open, has := c.files[patchFile]
	if !has {
		return errGarbled
	}
	patch, err := open()
	if err != nil {
		return err
	}
	defer patch.Close()
	if !diff.Stat {
		_, err = io.Copy(diff.To, patch)
		return err
	}
	empty, err := git.NewTemporary("", c.Tips[0].Commit)
	if err != nil {
		return err
	}
	defer empty.Remove()
	return empty.Stream(ctx, patch, diff.To, "apply", "--stat", "--recount")
}
