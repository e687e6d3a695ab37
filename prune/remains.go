package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/build/checkout"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
	"github.com/docker-harness/docker-harness/sandbox"
)

// removal removes or stops one thing.
type removal func(context.Context) error

// errStillNeeded is the error of a removal that has looked again, and has left its item alone.
var errStillNeeded = errors.New("something still needs it")

// remainsStage removes what was made for a sandbox or a process that is gone.
// Neither ever comes back, so only a shared proxy, and the service of a stopped sandbox, are judged a second time.
type remainsStage struct {
	steps[removal]

	backend  backend.Backend
	measured bool
}

func (st *remainsStage) add(kind Kind, id, name, reason string, remove removal) {
	st.steps = append(st.steps, step[removal]{Item{Kind: kind, ID: id, Name: name, Action: WouldRemove, Reason: reason}, remove})
}

// unjudged returns the step that keeps something because its sandbox cannot be read.
func unjudged(item Item, sandboxID string, err error) step[removal] {
	item.Unreadable = true
	return step[removal]{Item: item.with(Keep, fmt.Sprintf("cannot be judged: its sandbox (%.12s) cannot be read: %v", sandboxID, err))}
}

func (st *remainsStage) measure(ctx context.Context) {
	api, notDocker := docker.API(st.backend, "measuring")
	if notDocker != nil {
		return
	}
	volumes := sync.OnceValue(func() backend.VolumeSizes { return measureVolumes(ctx, st.backend) })
	for i, item := range st.each(ctx, st.backend.Concurrency(), func(item Item, _ removal) Item {
		switch {
		case item.Action == WouldRemove && item.Kind == Container:
			item.FreedBytes = containerBytes(ctx, api, item.ID, volumes)
		case item.Action == WouldRemove && item.Kind == Volume:
			item.FreedBytes = volumes()[item.ID].Bytes
		}
		return item
	}) {
		st.steps[i].FreedBytes = item.FreedBytes
	}
	st.measured = true
}

func (st *remainsStage) apply(ctx context.Context, _ sandbox.Rules) []Item {
	if !st.measured {
		st.measure(ctx)
	}
	return st.each(ctx, st.backend.Concurrency(), func(item Item, remove removal) Item {
		err := remove(ctx)
		if errors.Is(err, errStillNeeded) {
			return item.spared(err.Error())
		}
		if item.Action == WouldStop {
			return unlessFailed(item.with(Stopped, item.Reason), err)
		}
		item.Action = Removed
		return unlessFailed(item, err)
	})
}

// planRemains returns a stage for containers, and then one for what those containers were using.
func planRemains(
	ctx context.Context, b backend.Backend, snapshot client.APIClient, project string, survey backend.Survey, going []backend.Sandbox,
) ([]stage, error) {
	first, second := &remainsStage{backend: b}, &remainsStage{backend: b}
	if api, notDocker := docker.API(b, "pruning helpers"); notDocker == nil {
		helpers, images, err := helper.Leftovers(ctx, snapshot, project, survey.Host.Now())
		if err != nil {
			return nil, err
		}
		for _, c := range helpers {
			first.add(Container, c.ID, c.Name, c.Reason, func(ctx context.Context) error {
				return c.RemoveContainer(ctx, api)
			})
		}
		for _, image := range images {
			second.add(Image, image.ID, image.Name, image.Reason, func(ctx context.Context) error {
				return engine.RemoveImage(ctx, api, image.ID)
			})
		}
		// Networks are judged first. If a sandbox goes in between, its network must not be in the plan without its services.
		err = cmp.Or(
			second.addNetworks(ctx, api, project, survey),
			first.addCompanions(ctx, api, project, survey, going),
			second.addVolumesOfServices(ctx, api, project, going),
		)
		if err != nil {
			return nil, err
		}
	}
	second.addProjectMarks(survey)
	for _, e := range record.Obsolete(ctx, b, project, survey.Marks.Project(), survey.Host.Now()) {
		second.addMark(e.Mark, "its checkout, "+e.Place()+", is gone or has not been used for 30 days")
	}
	second.addMarksOfGoneSandboxes(ctx, survey)
	slices.SortFunc(second.steps, func(a, b step[removal]) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return []stage{first, second}, nil
}

func (st *remainsStage) addNetworks(ctx context.Context, api client.APIClient, project string, survey backend.Survey) error {
	state, err := egress.Read(ctx, api, project)
	if err != nil {
		return err
	}
	unused, err := state.Unused(ctx, survey.Host.Now())
	for _, n := range unused {
		// The services of a sandbox that has gone since the survey are left to the next prune, so its network is too.
		if !slices.ContainsFunc(survey.Sandboxes, func(s backend.Sandbox) bool { return state.NetworkOf(s.Labels).ID == n.ID }) {
			st.add(Network, n.ID, n.Name, "its sandbox is gone", func(ctx context.Context) error { return state.Remove(ctx, n) })
		}
	}
	for _, proxy := range state.Proxies {
		if !state.Needs(proxy) {
			st.add(Container, proxy.ID, proxy.Name, "a proxy that no sandbox needs", func(ctx context.Context) error {
				return state.Dismiss(ctx, proxy.Name)
			})
		}
	}
	return err
}

func (st *remainsStage) addMark(m marks.Mark, reason string) {
	st.add(Mark, m.ID, m.Name, reason, func(ctx context.Context) error { return lifecycle.RemoveMark(ctx, st.backend, m) })
}

// addProjectMarks finds the claims that have expired, and the marks of checkouts that are gone.
func (st *remainsStage) addProjectMarks(survey backend.Survey) {
	now := survey.Host.Now()
	for _, m := range survey.Marks.Project() {
		if reason := cmp.Or(m.Expired(now), checkout.ObsoleteReason(m, now)); reason != "" {
			st.addMark(m, reason)
		}
	}
}

// addMarksOfGoneSandboxes finds the marks of sandboxes that something else has removed.
func (st *remainsStage) addMarksOfGoneSandboxes(ctx context.Context, survey backend.Survey) {
	unlisted := maps.Clone(survey.Marks)
	delete(unlisted, "")
	for _, s := range survey.Sandboxes {
		delete(unlisted, s.ID)
	}
	// Each is looked for once more, because it may be newer than the listing.
	ids := slices.Collect(maps.Keys(unlisted))
	lookups := parallel.Map(st.backend.Concurrency(), ids, func(id string) error {
		_, err := st.backend.Inspect(ctx, backend.Sandbox{Sandbox: sandbox.Sandbox{ID: id}}, backend.InspectOptions{})
		return err
	})
	for i, err := range lookups {
		for _, m := range unlisted[ids[i]] {
			switch {
			case err == nil, m.Unknown:
			case !errors.Is(err, sandbox.ErrGone):
				st.steps = append(st.steps, unjudged(Item{Kind: Mark, ID: m.ID, Name: m.Name}, m.Sandbox, err))
			case m.Kind == marks.Volumes:
				const reason = "the removal of its sandbox (%.12s) was cut short; any anonymous volumes that this left go too"
				st.addMark(m, fmt.Sprintf(reason, m.Sandbox))
			default:
				st.addMark(m, fmt.Sprintf("its sandbox (%.12s) is gone", m.Sandbox))
			}
		}
	}
}
