package prune

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/history"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// Remove removes the sandboxes with these names or ID prefixes, or else those of options.Run, whatever their age.
// It refuses those that are in use or kept unless force is set, and others' sandboxes always.
func Remove(ctx context.Context, api client.APIClient, options Options, names []string, force bool) ([]Item, error) {
	st, err := planNamed(ctx, api, options, names, WouldRemove)
	if err != nil {
		return nil, err
	}
	onRequest := terms{force: force, rule: func(item Item, s sandbox.Sandbox, stopped bool) Item {
		judgement := sandbox.Judge(s, options.policy(), st.host.Now())
		switch {
		case !force && (judgement.Verdict == sandbox.InUse || judgement.Verdict == sandbox.Kept):
			return item.failed(fmt.Errorf("it is %s (%s); -f removes it anyway", judgement.Verdict, judgement.Reason))
		case stopped:
			return item
		}
		return item.with(WouldRemove, fmt.Sprintf("removed on request while %s: %s", judgement.Verdict, judgement.Reason))
	}}
	return withHistoryFailure(st.announced(ctx, func(ctx context.Context, item Item, s sandbox.Sandbox, since time.Time) Item {
		return outcome(st.settle(ctx, item, s, since, onRequest))
	}), st.history), nil
}

// Stop stops the sandboxes with these names or ID prefixes, or else those of options.Run.
// Their exit codes do not count as failures.
func Stop(ctx context.Context, api client.APIClient, options Options, names []string) ([]Item, error) {
	st, err := planNamed(ctx, api, options, names, WouldStop)
	if err != nil {
		return nil, err
	}
	return withHistoryFailure(st.each(ctx, api, func(item Item, s sandbox.Sandbox) Item {
		switch {
		case s.Details == nil:
			return item.failed(s.Unreadable)
		case !s.Running():
			return item.with(Stopped, "it was not running")
		case s.RemovesItself():
			return outcome(st.remove(ctx, item.with(WouldRemove, "stopped on request; it was created with --rm"), s, false))
		}
		return outcome(item.with(Stopped, "stopped on request"), sandbox.Stop(ctx, api, s))
	}), st.history), nil
}

// planNamed plans one action for each sandbox that is the project's to change.
func planNamed(ctx context.Context, api client.APIClient, options Options, names []string, action Action) (*sandboxStage, error) {
	survey, err := sandbox.Select(ctx, api, options.Project.Name, names, options.Run)
	if err != nil {
		return nil, err
	}
	st := newSandboxStage(api, options, survey.Host, history.NewLog(options.HistoryFile))
	for _, s := range survey.Sandboxes {
		item := itemOf(s).with(action, "")
		if err := s.Changeable(options.Project.Name); err != nil {
			item = item.failed(err)
		}
		st.steps = append(st.steps, step[sandbox.Sandbox]{item, s})
	}
	return st, nil
}
