package prune

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/marks"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

type sandboxStage struct {
	steps[sandbox.Sandbox]

	api     client.APIClient
	options Options
	host    engine.Host
	fresh   *sandbox.Rereader
}

func newSandboxStage(api client.APIClient, options Options, host engine.Host) *sandboxStage {
	return &sandboxStage{api: api, options: options, host: host, fresh: sandbox.NewRereader(api, host, options.Project.Name)}
}

func planSandboxes(api client.APIClient, options Options, survey sandbox.Survey) *sandboxStage {
	stage := newSandboxStage(api, options, survey.Host)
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
	case s.Running() && s.RemovesItself():
		return itemOf(s).with(WouldRemove, judgement.Reason+"; it was created with --rm, so stopping it removes it")
	case s.Running() && st.options.MinAge > 0:
		// An agent may still be at work in it, so its files outlive it by min-age.
		return itemOf(s).with(WouldStop, judgement.Reason)
	}
	return itemOf(s).with(WouldRemove, judgement.Reason)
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
				item.FreedBytes = writableBytes(details.SizeRw)
			}
		}
		return item
	}) {
		st.steps[i].FreedBytes = item.FreedBytes
	}
}

// writableBytes reads the size of a container that was asked for it. Engines
// leave out a size of zero, and give -1 when they could not find it.
func writableBytes(size *int64) *int64 {
	switch {
	case size == nil:
		return new(int64(0))
	case *size < 0:
		return nil
	}
	return size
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
		case !s.Running() && planned.Action == WouldStop:
			return planned.spared("it has stopped")
		case !s.Running(), s.RemovesItself():
			return st.remove(ctx, planned, s, false)
		}
		if err := sandbox.Stop(ctx, st.api, s); err != nil {
			return planned.failed(err)
		}
		if st.options.MinAge > 0 {
			return planned.with(Stopped, planned.Reason)
		}
		s.State, since = "", time.Now()
	}
}

// remove takes a sandbox away with all that is its own. Without force the engine
// refuses one that has been started again since it was judged.
func (st *sandboxStage) remove(ctx context.Context, item Item, s sandbox.Sandbox, force bool) Item {
	if s.Running() && !force {
		if err := sandbox.Stop(ctx, st.api, s); err != nil {
			return item.failed(err)
		}
	}
	if err := engine.RemoveContainer(ctx, st.api, s.ID, force); err != nil {
		return item.failed(fmt.Errorf("removing it: %w", err))
	}
	item = item.with(Removed, item.Reason)
	if !s.Running() && s.Details != nil {
		item.FreedBytes = writableBytes(s.Details.SizeRw)
	}
	return st.forget(ctx, item, s)
}

// forget removes what a sandbox that is gone has left. The next prune finds whatever this misses.
func (st *sandboxStage) forget(ctx context.Context, item Item, s sandbox.Sandbox) Item {
	if err := marks.Remove(ctx, st.api, s.Marks...); err != nil {
		return item.failed(fmt.Errorf("it is removed, but not all that it left: %w", err))
	}
	return item
}
