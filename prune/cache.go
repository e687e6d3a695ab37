package prune

import (
	"context"
	"fmt"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

type cacheStage struct {
	api      client.APIClient
	freeable *int64
}

func (st *cacheStage) items() []Item {
	return []Item{{
		Kind: BuildCache, Name: "build cache", Action: WouldRemove, FreedBytes: st.freeable,
		Reason: "asked for; every build on this engine shares it",
	}}
}

func (st *cacheStage) measure(ctx context.Context) {
	if cache, err := images.ReadCache(ctx, st.api); err == nil {
		st.freeable = &cache.FreeableBytes
	}
}

// apply relies on a measure taken before any image went, so that a layer which both held counts snapshot.
// The engine's own figure would also count the records that an image still holds.
func (st *cacheStage) apply(ctx context.Context, _ sandbox.Rules) []Item {
	return steps[struct{}]{{Item: st.items()[0]}}.each(ctx, engine.Concurrency(st.api), func(item Item, _ struct{}) Item {
		if _, err := engine.Call(engine.Slow(ctx), st.api.BuildCachePrune, client.BuildCachePruneOptions{All: true}); err != nil {
			return item.failed(fmt.Errorf("pruning it: %w", err))
		}
		item = item.with(Removed, item.Reason)
		if after, err := images.ReadCache(ctx, st.api); err == nil && st.freeable != nil {
			item.FreedBytes = new(max(*st.freeable-after.FreeableBytes, 0))
		}
		return item
	})
}
