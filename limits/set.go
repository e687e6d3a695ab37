package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

// Change asks for new limits. Zero removes a limit, and a resource that is absent stays as it is.
type Change struct {
	Caps Caps
	// Force allows a memory limit below what a sandbox uses now, which may kill it.
	Force bool
}

// Outcome is the result of changing one sandbox's limits.
type Outcome struct {
	ID   string
	Name string
	// Before and After are the limits as the engine reported them. After is nil if it is not known.
	Before Caps
	After  Caps
	// Notes say where the engine could not do exactly what was asked.
	Notes []string
	Err   error
}

// Set does what the function [Set] does.
func (site Site) Set(ctx context.Context, project Project, names []string, change Change) ([]Outcome, error) {
	if len(names) == 0 {
		return nil, errors.New("no sandbox is named")
	}
	survey, err := site.place.survey(ctx, backend.Query{Project: project.Name, Names: names})
	if err != nil {
		return nil, err
	}
	defaults := defaultsOf(project, survey)
	if err := cmp.Or(site.place.check(change.Caps), defaults.Check(change.Caps)); err != nil {
		return nil, err
	}
	u := updater{place: site.place, defaults: defaults, force: change.Force, asOwn: true}
	if u.measurers, err = measurersFor(ctx, site.place, change.Caps, survey.host); err != nil {
		return nil, err
	}
	return parallel.Map(site.place.Concurrency(), survey.sandboxes, func(s subject) Outcome {
		if err := s.CheckBelongsTo(project.Name); err != nil {
			return Outcome{ID: s.ID, Name: s.Name, Err: err}
		}
		return u.setOwnLimits(ctx, s, change.Caps)
	}), nil
}

func (u updater) setOwnLimits(ctx context.Context, s subject, want Caps) Outcome {
	// The mark is written first, because otherwise a running "watch" could lower the new limit again.
	u.beforeUpdate = func() error { return recordOwnLimits(ctx, u.place, s, want) }
	outcome := u.update(ctx, s, want)
	if outcome.Err == nil || outcome.After == nil {
		return outcome
	}
	// Some limits were not applied, so the mark must be corrected to hold only those that were.
	applied := maps.Clone(want)
	maps.DeleteFunc(applied, func(r Resource, value int64) bool {
		return outcome.After[r] == outcome.Before[r] && outcome.After[r] != value
	})
	outcome.Err = errors.Join(outcome.Err, recordOwnLimits(ctx, u.place, s, applied))
	return outcome
}

// SetDefaults does what the function [SetDefaults] does.
func (site Site) SetDefaults(ctx context.Context, project Project, change Change, newOnly bool) (Defaults, []Outcome, error) {
	survey, err := site.place.survey(ctx, backend.Query{Project: project.Name})
	if err != nil {
		return Defaults{}, nil, err
	}
	old := defaultsOf(project, survey)
	if err := cmp.Or(site.place.check(change.Caps), old.Check(change.Caps)); err != nil {
		return old, nil, err
	}
	measurers, err := measurersFor(ctx, site.place, change.Caps, survey.host)
	if err != nil {
		return old, nil, err
	}
	recorded := maps.Clone(old.Recorded)
	maps.Copy(recorded, change.Caps)
	maps.DeleteFunc(recorded, func(_ Resource, value int64) bool { return value == 0 })
	mark := marks.Mark{Kind: marks.Limits, Project: project.Name}
	if err := replaceMark(ctx, site.place, mark, survey.marks.Project(), recorded); err != nil {
		return old, nil, fmt.Errorf("recording the project's limits: %w", err)
	}
	defaults := resolve(project.Configured, recorded, survey.host)
	if newOnly {
		return defaults, nil, nil
	}
	u := updater{place: site.place, defaults: defaults, force: change.Force, measurers: measurers}
	// A container whose image is gone may have inherited its labels, and so may not be a sandbox at all.
	sandboxes := slices.DeleteFunc(survey.sandboxes, func(s subject) bool { return s.ImageGone })
	return defaults, parallel.Map(site.place.Concurrency(), sandboxes, func(s subject) Outcome {
		want, own, current := Caps{}, ownLimits(s), describe(s, old).Caps
		var replaced []Resource
		for r, value := range change.Caps {
			_, isOwn := own[r]
			// Removing the project's limit must not remove a limit that the sandbox got from somewhere else.
			fromProject := !isOwn && old.Recorded[r] != 0 && current[r] == old.Caps[r]
			if value == 0 && !fromProject {
				continue
			}
			if isOwn {
				replaced = append(replaced, r)
			}
			want[r] = defaults.Caps[r]
			delete(own, r)
		}
		outcome := u.update(ctx, s, want)
		for _, r := range replaced {
			if outcome.Err == nil || outcome.After[r] == want[r] {
				outcome.Notes = append(outcome.Notes, fmt.Sprintf("this replaces its own %s limit of %s", r, r.Format(current[r])))
			}
		}
		if own = withoutDisk(own); outcome.Err == nil && !maps.Equal(own, ownCgroupLimits(s)) {
			outcome.Err = replaceMark(ctx, site.place, s.NewMark(marks.Limits), s.Marks, own)
		}
		return outcome
	}), nil
}

// Apply does what the function [Apply] does.
func (site Site) Apply(ctx context.Context, project Project, names []string, force bool) (Defaults, []Outcome, error) {
	// Only the limits marks are read, because "watch" calls this for each sandbox that starts.
	query := backend.Query{Project: project.Name, Names: names, OnlyMarks: marks.Limits}
	survey, err := site.place.survey(ctx, query)
	if err != nil {
		return Defaults{}, nil, err
	}
	if err := addDiskMarks(ctx, site.place, project.Name, survey.sandboxes); err != nil {
		return Defaults{}, nil, err
	}
	defaults := defaultsOf(project, survey)
	if err := site.place.check(defaults.Caps); err != nil {
		return defaults, nil, err
	}
	var over []subject
	for _, s := range survey.sandboxes {
		row := describe(s, defaults)
		if s.BelongsTo(project.Name) && (row.Err != nil || len(row.Over) > 0) {
			over = append(over, s)
		}
	}
	if len(over) == 0 {
		return defaults, nil, nil
	}
	u := updater{place: site.place, defaults: defaults, force: force}
	if u.measurers, err = measurersFor(ctx, site.place, defaults.Caps, survey.host); err != nil {
		return defaults, nil, err
	}
	unchecked := u
	unchecked.force = true
	return defaults, parallel.Map(site.place.Concurrency(), over, func(s subject) Outcome {
		want, row := Caps{}, describe(s, defaults)
		for _, r := range row.Over {
			// A sandbox that is over only because of its swap keeps its lower memory limit.
			want[r] = min(defaults.Caps[r], cmp.Or(row.Caps[r], defaults.Caps[r]))
		}
		// On cgroup v1 the kernel itself refuses a limit below current use. Reading that use takes
		// up to a second on Engine 20.10, so it is done only when there is a refusal to explain.
		if survey.kernelChecksUse && !force {
			if outcome := unchecked.update(ctx, s, want); outcome.Err == nil {
				return outcome
			}
		}
		return u.update(ctx, s, want)
	}), nil
}
