package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/docker-harness/docker-harness/internal/base/failure"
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
	stem := cmp.Or(options.Name, nameFrom(options.Run), nameFrom(c.Project())+"-"+strings.ToLower(rand.Text()[:5]))
	all := make([]Started, count)
	indexes := make([]int, count)
	for i := range all {
		all[i].Name, indexes[i] = stem+"-"+strconv.Itoa(i+1), i
	}
	var repository packing
	defer func() { repository.packed.Close() }()
	var failed atomic.Bool
	create := func(i int) (string, error) {
		own := options
		own.Name, own.Build = all[i].Name, options.Build && i == 0
		own.Env = append(slices.Clone(options.Env), "HARNESS_INDEX="+strconv.Itoa(i+1))
		return c.create(ctx, own, &repository)
	}
	// The first is created alone, so that a mistake is reported once, and an image is built or pulled once.
	first, err := create(0)
	if err != nil {
		return nil, err
	}
	if count > 1 && options.Clone == nil && c.project.Sandboxes.Workspace == config.WorkspaceMount {
		c.warnOfSharedCheckout(fmt.Sprintf("all %d sandboxes can write to the same checkout.", count))
	}
	failures := parallel.Map(c.backend.Concurrency(), indexes, func(i int) (err error) {
		id := first
		if i > 0 && failed.Load() {
			all[i].Err = errors.New("it was not begun, because another one failed")
			return nil
		}
		if i > 0 {
			id, err = create(i)
		}
		if err == nil {
			err = c.startOrRemove(context.WithoutCancel(ctx), id)
		}
		if all[i].Err = err; err != nil {
			failed.Store(true)
			return fmt.Errorf("%s: %w", all[i].Name, err)
		}
		all[i].ID = id
		return nil
	})
	return all, failure.WithKind(ErrIncomplete, errors.Join(failures...))
}

func (c *Client) startOrRemove(ctx context.Context, id string) error {
	err := c.Start(ctx, id)
	if err != nil {
		_, finishErr := c.Finish(ctx, id, FinishOptions{})
		c.warn(finishErr)
	}
	return err
}

var notInNames = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)

// nameFrom turns text into something that Docker accepts as the start of a name.
func nameFrom(text string) string {
	return strings.Trim(notInNames.ReplaceAllString(text, "-"), "_.-")
}
