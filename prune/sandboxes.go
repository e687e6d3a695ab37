package prune

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"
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
	if !slices.ContainsFunc(st.items(), Item.Pending) {
		return st.items()
	}
	return st.announced(ctx, st.settle)
}

// announced acts on the pending steps, at a time when a keep or a renewal waits for the outcome.
func (st *sandboxStage) announced(ctx context.Context, act func(context.Context, Item, sandbox.Sandbox, time.Time) Item) []Item {
	end, err := sandbox.AnnouncePrune(ctx, st.api, st.options.Project.Name)
	began := time.Now()
	items := st.each(ctx, st.api, func(planned Item, s sandbox.Sandbox) Item {
		if err != nil {
			return planned.failed(err)
		}
		return act(ctx, planned, s, began)
	})
	if err := end(); err != nil {
		items = append(items, Item{Kind: Mark, Name: "this prune's own"}.failed(err))
	}
	return items
}

// unread is the outcome for a sandbox that could not be read again.
func (st *sandboxStage) unread(ctx context.Context, item Item, s sandbox.Sandbox, err error) Item {
	if !errors.Is(err, sandbox.ErrGone) {
		return item.failed(err)
	}
	if err := retire.Remains(ctx, st.api, s); err != nil {
		return item.failed(err)
	}
	return item.with(Removed, err.Error())
}

// settle judges a sandbox afresh and acts on it. One that is to be stopped and removed is judged again in between.
func (st *sandboxStage) settle(ctx context.Context, planned Item, s sandbox.Sandbox, since time.Time) Item {
	for stopped := false; ; stopped = true {
		var err error
		if s, err = st.fresh.Reread(ctx, s, since); err != nil {
			return st.unread(ctx, planned, s, err)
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
			return st.removeUnlessStarted(ctx, planned, s)
		}
		if err := sandbox.Halt(ctx, st.api, s); err != nil {
			return planned.failed(err)
		}
		if st.options.MinAge > 0 {
			return planned.with(Stopped, planned.Reason)
		}
		s.State, since = container.StateExited, time.Now()
	}
}

// removeUnlessStarted takes the engine's refusal of a sandbox that has just been started for the verdict that it is.
func (st *sandboxStage) removeUnlessStarted(ctx context.Context, planned Item, s sandbox.Sandbox) Item {
	item := st.remove(ctx, planned, s, false)
	if item.Action == Failed && !s.Running() {
		if now, err := engine.Inspect(ctx, st.api, s.ID); err == nil && now.State.StartedAt != s.Details.State.StartedAt {
			return planned.spared("it was started")
		}
	}
	return item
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
