package prune

import (
	"context"
	"errors"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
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
	switch {
	case judgement.Verdict != sandbox.LeftOver:
		return itemOf(s).with(Keep, judgement.Reason)
	case s.GoesInOnePass(st.options.MinAge):
		return itemOf(s).with(WouldRemove, judgement.Reason)
	case s.RemovesItself():
		return itemOf(s).with(WouldStop, judgement.Reason+"; only paused, as it was created with --rm and a stop would remove it")
	}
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
	defer egress.StoreBeside(st.history.Path()).Sweep()
	return st.announced(ctx, func(ctx context.Context, planned Item, s sandbox.Sandbox, since time.Time) Item {
		item, err := st.settle(ctx, planned, s, since, terms{rule: st.asPlanned})
		if errors.Is(err, retire.ErrStarted) {
			return planned.spared(retire.ErrStarted.Error())
		}
		return outcome(item, err)
	})
}

// asPlanned lets a sandbox go only if a new plan would say the same of it.
func (st *sandboxStage) asPlanned(planned Item, s sandbox.Sandbox, stopped bool) Item {
	switch now := st.decide(s); {
	case s.Unreadable != nil:
		return planned.failed(s.Unreadable)
	case stopped && (!now.Pending() || s.Running()):
		return planned.with(Stopped, "stopped, but not removed: "+now.Reason)
	case !now.Pending():
		return planned.spared(now.Reason)
	case now.Action != planned.Action:
		return planned.spared("it is " + string(s.State))
	}
	return planned
}
