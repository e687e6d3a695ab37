package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/config"
)

// MaxCount is the most sandboxes that [Client.StartMany] starts in one call.
const MaxCount = 1000

// Started is one of the sandboxes of [Client.StartMany]. If it was not started, Err says why.
type Started struct {
	ID, Name string
	Err      error
}

// StartMany creates and starts several sandboxes with the same options, from one packing of the repository.
//
// They are called NAME-1 to NAME-N, and each has its number in the environment variable HARNESS_INDEX. Without a name,
// NAME is the run ID, or else is made up. With [CreateOptions.WaitForMemory], each one waits for its own memory.
// After a failure no more are begun, and those that have started go on. The error then matches [ErrIncomplete].
func (c *Client) StartMany(ctx context.Context, options CreateOptions, count int) ([]Started, error) {
	if count < 1 || count > MaxCount {
		return nil, fmt.Errorf("the count is %d, but must be between 1 and %d", count, MaxCount)
	}
	p, err := c.prepare(ctx, options, count)
	if err != nil {
		return nil, err
	}
	defer p.release()
	defer p.packed.Close()
	stem := cmp.Or(options.Name, nameFrom(options.Run), nameFrom(c.Project())+"-"+strings.ToLower(rand.Text()[:5]))
	all := make([]Started, count)
	for i := range all {
		all[i].Name = stem + "-" + strconv.Itoa(i+1)
	}
	create := func(i int) (*createdSandbox, error) {
		own := p.creation
		own.Name, own.Env = all[i].Name, append(slices.Clone(own.Env), "HARNESS_INDEX="+strconv.Itoa(i+1))
		return c.createFrom(ctx, p, own)
	}
	// The first is created alone, so that a mistake is reported once.
	first, err := create(0)
	if err != nil {
		return nil, err
	}
	c.report(ctx, first.Created, p)
	if count > 1 && options.Clone == nil && c.project.Sandboxes.Workspace == config.WorkspaceMount {
		c.warnOfSharedCheckout(fmt.Sprintf("all %d sandboxes can write to the same checkout.", count))
	}
	var failed atomic.Bool
	failures := parallel.Map(c.backend.Concurrency(), indexesOf(all), func(i int) (err error) {
		created := first
		if i > 0 && (failed.Load() || ctx.Err() != nil) {
			all[i].Err = cmp.Or(context.Cause(ctx), errors.New("it was not begun, because another one failed"))
			return context.Cause(ctx)
		}
		if i > 0 {
			created, err = create(i)
		}
		if err == nil {
			defer created.release()
			err = c.startCompanions(ctx, created)
		}
		if err == nil {
			err = c.startOrFinish(ctx, created)
		}
		if all[i].Err = err; err != nil {
			failed.Store(true)
			return fmt.Errorf("%s: %w", all[i].Name, err)
		}
		all[i].ID = created.Sandbox.ID
		return nil
	})
	return all, failure.WithKind(ErrIncomplete, errors.Join(failures...))
}

// StartDetached creates and starts one sandbox, and returns its ID when its setup is over.
// If that fails, the sandbox is removed unless something keeps it, as by [Client.Finish].
func (c *Client) StartDetached(ctx context.Context, options CreateOptions) (id string, err error) {
	if id, err = c.Create(ctx, options); err != nil {
		return "", err
	}
	if err := c.startOrFinish(ctx, c.created.take(id)); err != nil {
		return "", err
	}
	return id, nil
}

func (c *Client) startOrFinish(ctx context.Context, created *createdSandbox) error {
	err := c.startCreated(ctx, created)
	if err == nil {
		return nil
	}
	ending, finishErr := c.Finish(context.WithoutCancel(ctx), created.Sandbox.ID, FinishOptions{})
	if c.warn(finishErr); finishErr == nil && !ending.Removed {
		c.notifyf(Info, "Kept %s (%s).", ending.Sandbox.Name, ending.Reason)
	}
	return err
}

var notInNames = lazy.Regexp(`[^a-zA-Z0-9_.-]+`)

// nameFrom turns text into something that Docker accepts as the start of a name.
func nameFrom(text string) string {
	return strings.Trim(notInNames().ReplaceAllString(text, "-"), "_.-")
}
