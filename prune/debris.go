package prune

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/build/checkout"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/retire"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// debrisStage removes what was made for a sandbox or a process that is gone.
// Neither ever comes back, so only a proxy, which is shared, is judged a second time.
type debrisStage struct {
	steps[func(context.Context) error]

	api client.APIClient
}

func (st *debrisStage) add(kind Kind, id, name, reason string, remove func(context.Context) error) {
	st.steps = append(st.steps, step[func(context.Context) error]{Item{Kind: kind, ID: id, Name: name, Action: WouldRemove, Reason: reason}, remove})
}

func (*debrisStage) measure(context.Context) {}

func (st *debrisStage) apply(ctx context.Context) []Item {
	return st.each(ctx, st.api, func(item Item, remove func(context.Context) error) Item {
		return outcome(item.with(Removed, item.Reason), remove(ctx))
	})
}

// planDebris returns a stage for containers and then one for what they held.
func planDebris(ctx context.Context, api, once client.APIClient, project string, survey sandbox.Survey) ([]stage, error) {
	first, second := &debrisStage{api: api}, &debrisStage{api: api}
	containers, images, err := helper.Leftovers(ctx, once, project, survey.Host.Now())
	if err != nil {
		return nil, err
	}
	for _, c := range containers {
		first.add(Container, c.ID, c.Name, c.Reason, func(ctx context.Context) error { return engine.RemoveContainer(ctx, api, c.ID, true) })
	}
	for _, image := range images {
		second.add(Image, image.ID, image.Name, image.Reason, func(ctx context.Context) error { return engine.RemoveImage(ctx, api, image.ID) })
	}
	if err := second.addNetworks(ctx, project, survey.Host.Now()); err != nil {
		return nil, err
	}
	second.addMarks(ctx, survey)
	slices.SortFunc(second.steps, func(a, b step[func(context.Context) error]) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return []stage{first, second}, nil
}

func (st *debrisStage) addNetworks(ctx context.Context, project string, now time.Time) error {
	state, err := egress.Read(ctx, st.api, project)
	if err != nil {
		return err
	}
	unused, err := state.Unused(ctx, now)
	for _, n := range unused {
		st.add(Network, n.ID, n.Name, "its sandbox is gone", func(ctx context.Context) error { return state.Remove(ctx, n) })
	}
	for _, proxy := range state.Proxies {
		if !state.Needs(proxy) {
			st.add(Container, proxy.ID, proxy.Name, "a proxy that no sandbox needs", func(ctx context.Context) error { return state.Dismiss(ctx, proxy.Name) })
		}
	}
	return err
}

// addMarks finds the marks of sandboxes that something else has removed, and claims that have lapsed.
func (st *debrisStage) addMarks(ctx context.Context, survey sandbox.Survey) {
	useless := func(m marks.Mark, reason string) {
		st.add(Mark, m.ID, m.Name, reason, func(ctx context.Context) error { return retire.Mark(ctx, st.api, m) })
	}
	for _, m := range survey.Marks.Project() {
		if reason := cmp.Or(m.Lapsed(survey.Host.Now()), checkout.Obsolete(m, survey.Host.Now())); reason != "" {
			useless(m, reason)
		}
	}
	unlisted := maps.Clone(survey.Marks)
	delete(unlisted, "")
	for _, s := range survey.Sandboxes {
		delete(unlisted, s.ID)
	}
	// The sandbox may be newer than the listing.
	suspects := slices.Collect(maps.Keys(unlisted))
	for i, err := range engine.Map(st.api, suspects, func(id string) error {
		_, err := engine.Inspect(ctx, st.api, id)
		return err
	}) {
		for _, m := range unlisted[suspects[i]] {
			switch {
			case err == nil, m.Foreign:
			case !errdefs.IsNotFound(err):
				reason := fmt.Sprintf("cannot be judged: inspecting its sandbox (%.12s): %v", m.Sandbox, err)
				st.steps = append(st.steps, step[func(context.Context) error]{Item: Item{Kind: Mark, ID: m.ID, Name: m.Name, Action: Keep, Reason: reason, Unreadable: true}})
			case m.Kind == marks.Volumes:
				useless(m, fmt.Sprintf("the removal of its sandbox (%.12s) was cut short; any anonymous volumes that this left go too", m.Sandbox))
			default:
				useless(m, fmt.Sprintf("its sandbox (%.12s) is gone", m.Sandbox))
			}
		}
	}
}
