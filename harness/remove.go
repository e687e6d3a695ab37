package harness

import (
	"context"
	"errors"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/sandbox"
)

// RemoveOptions tune a removal. With the zero RemoveOptions, a sandbox that is needed is refused.
type RemoveOptions struct {
	// Force also removes sandboxes that are in use or kept, and kills those that are running.
	// It does not give up work that cannot be saved.
	Force bool
	// DiscardWork removes sandboxes without saving their unsaved work.
	DiscardWork bool
	// MeasureVolumes adds the sizes of anonymous volumes to the results and the history. If there is such a volume,
	// the engine walks all of its volumes, which delays the removal by up to ten seconds.
	MeasureVolumes bool
}

// Remove stops and removes sandboxes with their anonymous volumes, whatever their age, and records them in the history.
// Their work is saved first. For a sandbox that is in use or kept, the error matches [sandbox.ErrNeeded].
// For one whose work cannot be saved, it also matches [sandbox.ErrUnsavedWork].
func (c *Client) Remove(ctx context.Context, selection Selection, options RemoveOptions) ([]Result, error) {
	survey, err := c.toChange(ctx, selection)
	if err != nil {
		return nil, err
	}
	remover := c.remover(survey.Host, survey.rules)
	if options.DiscardWork {
		remover.Rules.Unsaved = sandbox.DiscardUnsaved
	}
	if options.MeasureVolumes {
		going := slices.DeleteFunc(slices.Clone(survey.Sandboxes), func(s backend.Sandbox) bool {
			verdict := sandbox.Judge(s.Facts(), remover.Rules, survey.Host.Now()).Verdict
			return !options.Force && (verdict == sandbox.InUse || verdict == sandbox.Kept)
		})
		remover.VolumeSizes = lifecycle.MeasureVolumes(ctx, c.backend, going)
	}
	outcomes, err := remover.Remove(ctx, survey.Sandboxes, options.Force)
	c.noteEndedWriters(ctx)
	return c.resultsOf(outcomes, err, remover.History.Err(), context.Cause(ctx))
}

// Stop stops sandboxes, and their exit codes do not count as failures.
// A sandbox that was created with docker run --rm is removed by that, or is paused instead if it is kept.
func (c *Client) Stop(ctx context.Context, selection Selection) ([]Result, error) {
	survey, err := c.toChange(ctx, selection)
	if err != nil {
		return nil, err
	}
	remover := c.remover(survey.Host, survey.rules)
	outcomes, err := remover.Stop(ctx, survey.Sandboxes)
	c.noteEndedWriters(ctx)
	return c.resultsOf(outcomes, err, remover.History.Err(), context.Cause(ctx))
}

func (c *Client) remover(host backend.Host, rules sandbox.Rules) lifecycle.Remover {
	return lifecycle.Remover{
		Backend: c.backend, Host: host, Rules: rules, History: history.NewLog(history.DefaultPath()), Keeper: c.keeper(),
	}
}

// resultsOf also takes the errors that belong to no one sandbox, such as that the history could not be written.
func (c *Client) resultsOf(outcomes []lifecycle.Outcome, otherErrors ...error) ([]Result, error) {
	results := make([]Result, len(outcomes))
	for i, o := range outcomes {
		results[i] = Result{
			ID: o.Sandbox.ID, Name: o.Sandbox.Name, Change: changeOf(o), Reason: o.Reason, Err: o.Err,
			FreedBytes: o.FreedBytes, Volumes: o.Volumes, Work: o.Work,
		}
		if o.Action == lifecycle.Remove {
			c.created.take(o.Sandbox.ID).release()
		}
	}
	other := errors.Join(otherErrors...)
	if err := failuresIn(results); err != nil {
		c.warn(other)
		return results, err
	}
	return results, other
}

func changeOf(o lifecycle.Outcome) Change {
	switch {
	case o.Action == lifecycle.Remove:
		return Removed
	case o.Action == lifecycle.Stop && o.Paused:
		return Paused
	case o.Action == lifecycle.Stop:
		return Stopped
	}
	return Unchanged
}
