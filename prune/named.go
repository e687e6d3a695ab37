package prune

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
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
	return st.settleAll(ctx, onRequest), nil
}

// Stop stops the sandboxes with these names or ID prefixes, or else those of options.Run.
// Their exit codes do not count as failures. One that was created with --rm goes, or is paused if it is kept.
func Stop(ctx context.Context, api client.APIClient, options Options, names []string) ([]Item, error) {
	st, err := planNamed(ctx, api, options, names, WouldStop)
	if err != nil {
		return nil, err
	}
	// One that a stop would remove stays pending, since a removal has to be announced.
	for i, item := range st.each(ctx, api, func(item Item, s sandbox.Sandbox) Item {
		switch {
		case s.Details == nil:
			return item.failed(s.Unreadable)
		case !s.Running():
			return item.with(Stopped, "it was not running")
		case s.RemovesItself():
			return item
		}
		return outcome(item.with(Stopped, "stopped on request"), sandbox.Stop(ctx, api, s))
	}) {
		st.steps[i].Item = item
	}
	unlessKept := terms{rule: func(item Item, s sandbox.Sandbox, _ bool) Item {
		if because := s.WhyKept(options.policy(), st.host.Now()); because != "" {
			item.Paused = true
			return item.with(WouldStop, fmt.Sprintf("only paused, as it is kept (%s) and a stop would remove it: it was created with --rm", because))
		}
		return item.with(WouldRemove, "stopped on request; it was created with --rm")
	}}
	return st.settleAll(ctx, unlessKept), nil
}

func (st *sandboxStage) settleAll(ctx context.Context, t terms) []Item {
	return withHistoryFailure(st.announced(ctx, func(ctx context.Context, item Item, s sandbox.Sandbox, since time.Time) Item {
		return outcome(st.settle(ctx, item, s, since, t))
	}), st.history)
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
