package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// Change asks for new caps. A cap of zero is lifted, and a resource that is absent stays as it is.
type Change struct {
	Caps Caps
	// Force allows a memory cap below what a sandbox uses now, which may kill it.
	Force bool
}

// Outcome is what became of one sandbox's caps.
type Outcome struct {
	ID   string
	Name string
	// Before and After are as the engine reported them.
	Before Caps
	After  Caps
	// Notes say where the engine could do less than was asked.
	Notes []string
	Err   error
}

// Set changes the caps of the named sandboxes, and records that they were set by name.
func Set(ctx context.Context, api client.APIClient, project Project, names []string, change Change) ([]Outcome, error) {
	if len(names) == 0 {
		return nil, errors.New("no sandbox is named")
	}
	survey, err := containers.Read(ctx, api, backend.Query{Project: project.Name, Names: names})
	if err != nil {
		return nil, err
	}
	defaults := defaultsOf(project, survey)
	if err := defaults.Check(change.Caps); err != nil {
		return nil, err
	}
	return engine.Map(api, survey.Sandboxes, func(s containers.Sandbox) Outcome {
		if err := s.CheckBelongsTo(project.Name); err != nil {
			return Outcome{ID: s.ID, Name: s.Name, Err: err}
		}
		u := updater{api: api, engine: defaults.Engine, force: change.Force}
		// Before the update, or a watch could lower the new cap again.
		u.before = func() error { return pin(ctx, api, s, change.Caps) }
		outcome := u.update(ctx, s, change.Caps)
		if outcome.Err != nil && outcome.After != nil {
			took := maps.Clone(change.Caps)
			maps.DeleteFunc(took, func(r Resource, want int64) bool {
				return outcome.After[r] == outcome.Before[r] && outcome.After[r] != want
			})
			outcome.Err = errors.Join(outcome.Err, pin(ctx, api, s, took))
		}
		return outcome
	}), nil
}

// pin records caps as set by name, beside those that were when s was read.
func pin(ctx context.Context, api client.APIClient, s containers.Sandbox, caps Caps) error {
	now, err := marks.Read(ctx, engine.Marks(api), marks.Filter{Project: s.Project(), Sandbox: s.ID})
	if err != nil {
		return err
	}
	if len(caps) == 0 && len(s.Marks.Of(marks.Limits)) == 0 {
		return engine.Marks(api).RemoveMarks(ctx, now[s.ID].Of(marks.Limits)...)
	}
	pins := pinned(s)
	maps.Copy(pins, caps)
	return record(ctx, api, s.NewMark(marks.Limits), now[s.ID], pins)
}

// SetDefaults records the project's caps on the engine, over the configured ones, and unless
// newOnly gives them to all its sandboxes. A lifted cap falls back on the configured one.
func SetDefaults(ctx context.Context, api client.APIClient, project Project, change Change, newOnly bool) (Defaults, []Outcome, error) {
	survey, err := containers.Read(ctx, api, backend.Query{Project: project.Name})
	if err != nil {
		return Defaults{}, nil, err
	}
	old := defaultsOf(project, survey)
	if err := old.Check(change.Caps); err != nil {
		return old, nil, err
	}
	caps := maps.Clone(old.Recorded)
	maps.Copy(caps, change.Caps)
	maps.DeleteFunc(caps, func(_ Resource, value int64) bool { return value == 0 })
	if err := record(ctx, api, marks.Mark{Kind: marks.Limits, Project: project.Name}, survey.Marks.Project(), caps); err != nil {
		return old, nil, fmt.Errorf("recording the project's caps: %w", err)
	}
	defaults := resolve(project.Configured, caps, totalsOf(survey.Host))
	if newOnly {
		return defaults, nil, nil
	}
	u := updater{api: api, engine: defaults.Engine, force: change.Force}
	// A container whose image is gone may be no sandbox at all.
	own := slices.DeleteFunc(survey.Sandboxes, func(s containers.Sandbox) bool { return s.ImageGone })
	return defaults, engine.Map(api, own, func(s containers.Sandbox) Outcome {
		want, pins, has := Caps{}, pinned(s), describe(s, old, survey.Host).Caps
		var notes []string
		for r, value := range change.Caps {
			_, byName := pins[r]
			// Lifting the project's cap is no reason to lift one that a sandbox has from elsewhere.
			if value == 0 && (byName || old.Recorded[r] == 0 || has[r] != old.Caps[r]) {
				continue
			}
			if byName {
				notes = append(notes, fmt.Sprintf("this replaces its %s cap of %s, which was set by name", r, r.Format(has[r])))
			}
			want[r] = defaults.Caps[r]
			delete(pins, r)
		}
		outcome := u.update(ctx, s, want)
		outcome.Notes = append(outcome.Notes, notes...)
		if outcome.Err == nil && !maps.Equal(pins, pinned(s)) {
			outcome.Err = record(ctx, api, s.NewMark(marks.Limits), s.Marks, pins)
		}
		return outcome
	}), nil
}

// Apply lowers whatever is uncapped or above the project's caps, but not what was set on a sandbox by name.
// With no names it takes all the project's sandboxes. It returns the outcomes of those that needed a change.
func Apply(ctx context.Context, api client.APIClient, project Project, names []string, force bool) (Defaults, []Outcome, error) {
	// A watch calls this for each sandbox that starts.
	survey, err := containers.Read(ctx, api, backend.Query{Project: project.Name, Names: names, OnlyMarks: marks.Limits})
	if err != nil {
		return Defaults{}, nil, err
	}
	defaults := defaultsOf(project, survey)
	var over []containers.Sandbox
	for _, s := range survey.Sandboxes {
		if row := describe(s, defaults, survey.Host); s.BelongsTo(project.Name) && (row.Err != nil || len(row.Over) > 0) {
			over = append(over, s)
		}
	}
	u := updater{api: api, engine: defaults.Engine, force: force}
	return defaults, engine.Map(api, over, func(s containers.Sandbox) Outcome {
		want, row := Caps{}, describe(s, defaults, survey.Host)
		for _, r := range row.Over {
			// A sandbox that is over only by its swap keeps its lower memory cap.
			want[r] = min(defaults.Caps[r], cmp.Or(row.Caps[r], defaults.Caps[r]))
		}
		// On cgroup v1 the kernel itself refuses a cap below present use, so the
		// sample, which takes up to a second on Engine 20.10, is needed only to explain a refusal.
		if survey.Host.CgroupVersion == "1" && !force {
			if outcome := (updater{api: api, engine: defaults.Engine, force: true}).update(ctx, s, want); outcome.Err == nil {
				return outcome
			}
		}
		return u.update(ctx, s, want)
	}), nil
}
