package prune

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/marks"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// markStage removes the marks of sandboxes that something else has removed.
type markStage struct {
	steps[marks.Mark]

	api client.APIClient
}

func planMarks(ctx context.Context, api client.APIClient, survey sandbox.Survey) *markStage {
	listed := map[string]bool{"": true}
	for _, s := range survey.Sandboxes {
		listed[s.ID] = true
	}
	var suspects []string
	for id := range survey.Marks {
		if !listed[id] {
			suspects = append(suspects, id)
		}
	}
	stage := &markStage{api: api}
	// The sandbox may be newer than the listing. An ID is never reused, so once it is gone no second look is needed.
	for i, gone := range engine.Map(api, suspects, func(id string) bool {
		_, err := engine.Inspect(ctx, api, id)
		return errdefs.IsNotFound(err)
	}) {
		for _, m := range survey.Marks[suspects[i]] {
			if gone && !m.Foreign {
				reason := fmt.Sprintf("its sandbox (%.12s) is gone", m.Sandbox)
				stage.steps = append(stage.steps, step[marks.Mark]{Item{Kind: Mark, ID: m.ID, Name: m.Name, Action: WouldRemove, Reason: reason}, m})
			}
		}
	}
	slices.SortFunc(stage.steps, func(a, b step[marks.Mark]) int { return cmp.Compare(a.Name, b.Name) })
	return stage
}

func (*markStage) measure(context.Context) {}

func (st *markStage) apply(ctx context.Context) []Item {
	return st.each(ctx, st.api, func(item Item, m marks.Mark) Item {
		if err := marks.Remove(ctx, st.api, m); err != nil {
			return item.failed(err)
		}
		return item.with(Removed, item.Reason)
	})
}
