package limits

import (
	"context"
	"maps"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
)

// Report holds a project's default limits and the limits of each of its sandboxes.
type Report struct {
	Defaults

	Sandboxes []Sandbox
}

// Sandbox holds the limits of one sandbox.
type Sandbox struct {
	ID      string
	Name    string
	Running bool
	Caps    Caps
	// ByName lists the resources whose limit was set or removed for this sandbox in particular.
	// Apply leaves them alone.
	ByName []Resource
	// Over lists the other resources for which it has no limit, or a higher one than the project's.
	Over []Resource
	// Disk says how its disk limit is enforced.
	Disk DiskEnforcement
	// Err is why its limits are unknown.
	Err error
}

// Read does what the function [Read] does.
func (site Site) Read(ctx context.Context, project Project) (Report, error) {
	survey, err := site.place.survey(ctx, backend.Query{Project: project.Name})
	if err != nil {
		return Report{}, err
	}
	report := Report{Defaults: defaultsOf(project, survey)}
	measurers, err := backend.ReadMeasurers(ctx, site.place, survey.host.Now())
	if err != nil {
		return Report{}, err
	}
	for _, s := range survey.sandboxes {
		row := describe(s, report.Defaults)
		row.Disk = diskEnforcementOf(s.Sandbox, measurers)
		report.Sandboxes = append(report.Sandboxes, row)
	}
	return report, nil
}

func describe(s subject, defaults Defaults) Sandbox {
	row := Sandbox{ID: s.ID, Name: s.Name, Running: s.Running()}
	if !s.Inspected {
		row.Err = s.Unreadable
		return row
	}
	row.Caps = capsOf(s)
	// The project's memory limit includes swap, so a sandbox's swap counts in the comparison.
	own, effective := ownLimits(s), maps.Clone(row.Caps)
	effective[Memory] = s.memoryWithSwap
	for _, r := range Resources() {
		_, isOwn := own[r]
		limit := defaults.Caps[r]
		exceeds := limit > 0 && (effective[r] == 0 || effective[r] > limit)
		if isOwn {
			row.ByName = append(row.ByName, r)
		} else if exceeds && !s.ImageGone && !slices.Contains(defaults.Unenforced, r) {
			row.Over = append(row.Over, r)
		}
	}
	return row
}

// Committed adds up the limits of the running sandboxes, and counts those that have no limit.
func (r Report) Committed(resource Resource) (sum int64, unlimited int) {
	for _, s := range r.Sandboxes {
		if s.Running {
			sum += s.Caps[resource]
			if s.Caps[resource] == 0 {
				unlimited++
			}
		}
	}
	return sum, unlimited
}
