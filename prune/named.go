package prune

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/history"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// Remove removes the sandboxes with these names or ID prefixes, or else those of options.Run, whatever their age.
// It refuses those that are in use or kept unless force is set, and others' sandboxes always.
func Remove(ctx context.Context, api client.APIClient, options Options, names []string, force bool) ([]Item, error) {
	return byName(ctx, api, options, names, func(st *sandboxStage, s sandbox.Sandbox, since time.Time) Item {
		item := itemOf(s)
		for stopped := false; ; stopped = true {
			var err error
			if s, err = st.fresh.Reread(ctx, s, since); errors.Is(err, sandbox.ErrGone) {
				return st.forget(ctx, item.with(Removed, err.Error()), s)
			} else if err != nil {
				return item.failed(err)
			}
			judgement := sandbox.Judge(s, options.policy(), st.host.Now())
			if !force && (judgement.Verdict == sandbox.InUse || judgement.Verdict == sandbox.Kept) {
				return item.failed(fmt.Errorf("it is %s (%s); -f removes it anyway", judgement.Verdict, judgement.Reason))
			}
			if !stopped {
				item.Reason = fmt.Sprintf("removed on request while %s: %s", judgement.Verdict, judgement.Reason)
			}
			if force || stopped || !s.Running() || s.RemovesItself() {
				return st.remove(ctx, item, s, force)
			}
			if err := sandbox.Stop(ctx, api, s); err != nil {
				return item.failed(err)
			}
			s.State, since = "", time.Now()
		}
	})
}

// Stop stops the sandboxes with these names or ID prefixes, or else those of options.Run.
// Their exit codes do not count as failures.
func Stop(ctx context.Context, api client.APIClient, options Options, names []string) ([]Item, error) {
	return byName(ctx, api, options, names, func(st *sandboxStage, s sandbox.Sandbox, _ time.Time) Item {
		item := itemOf(s)
		switch {
		case s.Details == nil:
			return item.failed(s.Unreadable)
		case !s.Running():
			return item.with(Stopped, "it was not running")
		case s.RemovesItself():
			return st.remove(ctx, item.with(WouldRemove, "stopped on request; it was created with --rm"), s, false)
		}
		if err := sandbox.Stop(ctx, api, s); err != nil {
			return item.failed(err)
		}
		return item.with(Stopped, "stopped on request")
	})
}

func byName(ctx context.Context, api client.APIClient, options Options, names []string, act func(*sandboxStage, sandbox.Sandbox, time.Time) Item) ([]Item, error) {
	survey, err := sandbox.Select(ctx, api, options.Project.Name, names, options.Run)
	if err != nil {
		return nil, err
	}
	stage, began := newSandboxStage(api, options, survey.Host, history.NewLog(options.HistoryFile)), time.Now()
	items := engine.Map(api, survey.Sandboxes, func(s sandbox.Sandbox) Item {
		if err := s.Changeable(options.Project.Name); err != nil {
			return itemOf(s).failed(err)
		}
		return act(stage, s, began)
	})
	return withHistoryFailure(items, stage.history), nil
}
