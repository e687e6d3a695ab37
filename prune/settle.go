package prune

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/retire"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// announced acts on the pending steps, at a time when a keep or a renewal waits for the outcome.
func (st *sandboxStage) announced(ctx context.Context, act func(context.Context, Item, sandbox.Sandbox, time.Time) Item) []Item {
	if !slices.ContainsFunc(st.items(), Item.Pending) {
		return st.items()
	}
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

// terms are what sets a prune apart from a stop or a removal by name.
type terms struct {
	// rule sees the sandbox as it is now. It leaves the item pending to go on, or else gives its outcome.
	rule  func(item Item, s sandbox.Sandbox, stopped bool) Item
	force bool
}

// settle reads a sandbox afresh and acts on it. One that is to be stopped and removed
// is ruled on again in between, since a stop takes long enough for someone to come to need it.
func (st *sandboxStage) settle(ctx context.Context, item Item, s sandbox.Sandbox, since time.Time, t terms) (Item, error) {
	for stopped := false; ; stopped = true {
		var err error
		if s, err = st.fresh.Reread(ctx, s, since); errors.Is(err, sandbox.ErrGone) {
			return item.with(Removed, err.Error()), retire.Remains(ctx, st.api, s)
		}
		if err != nil {
			return item, err
		}
		if item = t.rule(item, s, stopped); !item.Pending() {
			return item, nil
		}
		if item.Action == WouldRemove && (t.force || stopped || !s.Running() || s.RemovesItself()) {
			return st.remove(ctx, item, s, t.force)
		}
		if err := sandbox.Halt(ctx, st.api, s); err != nil || item.Action == WouldStop {
			return item.with(Stopped, item.Reason), err
		}
		s.State, since = container.StateExited, time.Now()
	}
}

func (st *sandboxStage) remove(ctx context.Context, item Item, s sandbox.Sandbox, force bool) (Item, error) {
	item = item.with(Removed, item.Reason)
	if !s.Running() && s.Details != nil {
		item.FreedBytes = engine.WritableBytes(s.Details)
	}
	return item, retire.Sandbox(ctx, st.api, s, retire.Order{Reason: item.Reason, Force: force, History: st.history})
}
