package prune

import (
	"context"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
)

// step is an item with the facts that are needed to act on it.
type step[T any] struct {
	Item

	subject T
}

type steps[T any] []step[T]

func (s steps[T]) items() []Item {
	items := make([]Item, len(s))
	for i := range s {
		items[i] = s[i].Item
	}
	return items
}

// each acts on the pending steps in parallel, and begins none after a cancellation.
func (s steps[T]) each(ctx context.Context, concurrency int, act func(Item, T) Item) []Item {
	return parallel.Map(concurrency, s, func(one step[T]) Item {
		switch {
		case !one.Pending():
			return one.Item
		case ctx.Err() != nil:
			return one.with(Keep, lifecycle.Interrupted)
		}
		return act(one.Item, one.subject)
	})
}
