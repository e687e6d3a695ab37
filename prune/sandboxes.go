package prune

import (
	"context"
	"errors"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/history"
	"github.com/docker-harness/docker-harness/internal/retire"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

type sandboxStage struct {
	steps[sandbox.Sandbox]

	api     client.APIClient
	options Options
	host    engine.Host
	fresh   *sandbox.Rereader
	history *history.Log
}

func newSandboxStage(api client.APIClient, options Options, host engine.Host, log *history.Log) *sandboxStage {
	return &sandboxStage{api: api, options: options, host: host, history: log, fresh: sandbox.NewRereader(api, host, options.Project.Name, options.Idle)}
}

func planSandboxes(api client.APIClient, options Options, survey sandbox.Survey, log *history.Log) *sandboxStage {
	stage := newSandboxStage(api, options, survey.Host, log)
	for _, s := range survey.Sandboxes {
		stage.steps = append(stage.steps, step[sandbox.Sandbox]{stage.decide(s), s})
	}
	return stage
}

func itemOf(s sandbox.Sandbox) Item { return Item{Kind: Sandbox, ID: s.ID, Name: s.Name} }

func (st *sandboxStage) decide(s sandbox.Sandbox) Item {
	judgement := sandbox.Judge(s, st.options.policy(), st.host.Now())
	switch _, halted := s.Halted(); {
	case judgement.Verdict != sandbox.LeftOver:
		return itemOf(s).with(Keep, judgement.Reason)
	case !s.Running(), halted, st.options.MinAge == 0:
		return itemOf(s).with(WouldRemove, judgement.Reason)
	case s.RemovesItself():
		return itemOf(s).with(WouldStop, judgement.Reason+"; only paused, as it was created with --rm and a stop would remove it")
	}
	// An agent may still be at work in it, so its files outlive it by min-age.
	return itemOf(s).with(WouldStop, judgement.Reason)
}

// going lists the sandboxes that the plan would remove.
func (st *sandboxStage) going() []sandbox.Sandbox {
	var going []sandbox.Sandbox
	for _, s := range st.steps {
		if s.Action == WouldRemove {
			going = append(going, s.subject)
		}
	}
	return going
}

func (st *sandboxStage) measure(ctx context.Context) {
	for i, item := range st.each(ctx, st.api, func(item Item, _ sandbox.Sandbox) Item {
		if item.Action == WouldRemove {
			if details, err := engine.InspectSized(ctx, st.api, item.ID); err == nil {
				item.FreedBytes = engine.WritableBytes(details)
			}
		}
		return item
	}) {
		st.steps[i].FreedBytes = item.FreedBytes
	}
}

func (st *sandboxStage) apply(ctx context.Context) []Item {
	began := time.Now()
	return st.each(ctx, st.api, func(planned Item, s sandbox.Sandbox) Item {
		return st.settle(ctx, planned, s, began)
	})
}

// settle judges a sandbox afresh and acts on it. One that is to be stopped and removed is judged again in between.
func (st *sandboxStage) settle(ctx context.Context, planned Item, s sandbox.Sandbox, since time.Time) Item {
	for stopped := false; ; stopped = true {
		var err error
		if s, err = st.fresh.Reread(ctx, s, since); errors.Is(err, sandbox.ErrGone) {
			return st.forget(ctx, planned.with(Removed, err.Error()), s)
		} else if err != nil {
			return planned.failed(err)
		}
		switch now := st.decide(s); {
		case s.Unreadable != nil:
			return planned.failed(s.Unreadable)
		case stopped && (!now.Pending() || s.Running()):
			return planned.with(Stopped, "stopped, but not removed: "+now.Reason)
		case !now.Pending():
			return planned.spared(now.Reason)
		case now.Action != planned.Action:
			return planned.spared("it is " + string(s.State))
		case !s.Running(), s.RemovesItself() && planned.Action == WouldRemove:
			return st.remove(ctx, planned, s, false)
		}
		if err := sandbox.Halt(ctx, st.api, s); err != nil {
			return planned.failed(err)
		}
		if st.options.MinAge > 0 {
			return planned.with(Stopped, planned.Reason)
		}
		s.State, since = "", time.Now()
	}
}

func (st *sandboxStage) remove(ctx context.Context, item Item, s sandbox.Sandbox, force bool) Item {
	if err := retire.Sandbox(ctx, st.api, s, retire.Order{Reason: item.Reason, Force: force, History: st.history}); err != nil {
		return item.failed(err)
	}
	item = item.with(Removed, item.Reason)
	if !s.Running() && s.Details != nil {
		item.FreedBytes = engine.WritableBytes(s.Details)
	}
	return item
}

// forget is for a sandbox that someone else has removed.
func (st *sandboxStage) forget(ctx context.Context, item Item, s sandbox.Sandbox) Item {
	if err := retire.Remains(ctx, st.api, s); err != nil {
		return item.failed(err)
	}
	return item
}
