package limits

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/marks"
	"github.com/docker-harness/docker-harness/internal/sandbox"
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
	survey, err := sandbox.Read(ctx, api, sandbox.Query{Project: project.Name, Names: names})
	if err != nil {
		return nil, err
	}
	defaults := defaultsOf(project, survey)
	if err := defaults.Check(change.Caps); err != nil {
		return nil, err
	}
	return engine.Map(api, survey.Sandboxes, func(s sandbox.Sandbox) Outcome {
		if err := s.Changeable(project.Name); err != nil {
			return Outcome{ID: s.ID, Name: s.Name, Err: err}
		}
		u := updater{api: api, engine: defaults.Engine, force: change.Force}
		// Before the update, or a watch could lower the new cap again.
		u.before = func() error {
			pins := recorded(s.Marks)
			maps.Copy(pins, change.Caps)
			return record(ctx, api, s.NewMark(marks.Caps), s.Marks, pins)
		}
		outcome := u.update(ctx, s, change.Caps)
		if outcome.Err != nil && maps.Equal(outcome.Before, outcome.After) {
			outcome.Err = errors.Join(outcome.Err, restorePins(ctx, api, s))
		}
		return outcome
	}), nil
}

// restorePins undoes the record of a change that did not happen.
func restorePins(ctx context.Context, api client.APIClient, s sandbox.Sandbox) error {
	now, err := marks.Read(ctx, api, s.Project())
	if err != nil || maps.Equal(recorded(now[s.ID]), recorded(s.Marks)) {
		return err
	}
	return record(ctx, api, s.NewMark(marks.Caps), now[s.ID], recorded(s.Marks))
}

// SetDefaults records the project's caps on the engine, over the configured ones, and unless
// newOnly gives them to all its sandboxes. A lifted cap falls back on the configured one.
func SetDefaults(ctx context.Context, api client.APIClient, project Project, change Change, newOnly bool) (Defaults, []Outcome, error) {
	survey, err := sandbox.Read(ctx, api, sandbox.Query{Project: project.Name})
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
	if err := record(ctx, api, marks.Mark{Kind: marks.Caps, Project: project.Name}, survey.Marks.Project(), caps); err != nil {
		return old, nil, fmt.Errorf("recording the project's caps: %w", err)
	}
	defaults := resolve(project.Configured, caps, survey.Host)
	if newOnly {
		return defaults, nil, nil
	}
	u := updater{api: api, engine: defaults.Engine, force: change.Force}
	return defaults, engine.Map(api, survey.Sandboxes, func(s sandbox.Sandbox) Outcome {
		want, pins := Caps{}, recorded(s.Marks)
		for r, value := range change.Caps {
			// Lifting the project's cap is no reason to lift one that a sandbox was given by name.
			if _, pinned := pins[r]; value != 0 || !pinned {
				want[r] = defaults.Caps[r]
				delete(pins, r)
			}
		}
		outcome := u.update(ctx, s, want)
		if outcome.Err == nil && !maps.Equal(pins, recorded(s.Marks)) {
			outcome.Err = record(ctx, api, s.NewMark(marks.Caps), s.Marks, pins)
		}
		return outcome
	}), nil
}

// Apply lowers whatever is uncapped or above the project's caps, but not what was set on a sandbox by name.
// With no names it takes all the project's sandboxes. It returns the outcomes of those that needed a change.
func Apply(ctx context.Context, api client.APIClient, project Project, names []string, force bool) (Defaults, []Outcome, error) {
	survey, err := sandbox.Read(ctx, api, sandbox.Query{Project: project.Name, Names: names})
	if err != nil {
		return Defaults{}, nil, err
	}
	defaults := defaultsOf(project, survey)
	var over []sandbox.Sandbox
	for _, s := range survey.Sandboxes {
		if row := describe(s, defaults.Caps); s.Of(project.Name) && (row.Err != nil || len(row.Over) > 0) {
			over = append(over, s)
		}
	}
	u := updater{api: api, engine: defaults.Engine, force: force}
	return defaults, engine.Map(api, over, func(s sandbox.Sandbox) Outcome {
		want := Caps{}
		for _, r := range describe(s, defaults.Caps).Over {
			want[r] = defaults.Caps[r]
		}
		return u.update(ctx, s, want)
	}), nil
}
