package usage

import (
	"context"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/limits"
)

// cpuWindow is the shortest time between two samples that gives a steady CPU figure.
const cpuWindow = 300 * time.Millisecond

// MeterOptions say what a Meter measures. By default, that is the project's running sandboxes.
type MeterOptions struct {
	Project limits.Project
	// Names selects sandboxes by name or ID prefix, whether or not they are running.
	Names []string
	// Others adds the sandboxes of other projects and other programs.
	Others bool
	// WithCapacity also measures how many more sandboxes fit, which takes a sample of every container on the engine.
	WithCapacity bool
}

// Meter takes readings of the sandboxes on one engine or cluster.
type Meter struct {
	site    Site
	options MeterOptions
	// namedIDs are the IDs of the named sandboxes, once they have been found.
	// Later readings use these, so that the removal of one sandbox does not hide the others.
	namedIDs []string
}

// NewMeter returns a meter that has taken no reading yet.
func NewMeter(site Site, options MeterOptions) *Meter {
	return &Meter{site: site, options: options}
}

// Reading is what the sandboxes use at one moment.
type Reading struct {
	Machine

	Uses []Use
	// Total is the sum of the Uses that belong to the project.
	Total Use
	// Capacity is set only if the options ask for it.
	Capacity Capacity
}

// Capacity says how many more of the project's sandboxes fit in the engine's memory.
type Capacity struct {
	Sandboxes int64
	// BytesEach is the memory that one more sandbox is expected to need.
	BytesEach int64
	Memory    backend.Memory
	// Err says why the capacity is not known. The rest of the reading is still valid.
	// It is errors.ErrUnsupported on a cluster, where that is the scheduler's business.
	Err error
}

// Next takes a reading at once. CPU use is measured since the previous reading, so the first has none.
func (m *Meter) Next(ctx context.Context) (Reading, error) {
	return m.read(ctx, m.site.snapshot(), m.options.WithCapacity)
}

// Once takes a single, complete reading. It takes two samples a moment apart, to measure CPU use.
func (m *Meter) Once(ctx context.Context) (Reading, error) {
	began := time.Now()
	// The two samples share a snapshot, so that only the counters are read twice.
	snapshot := m.site.snapshot()
	first, err := m.read(ctx, snapshot, false)
	if err == nil && len(first.Uses) > 0 {
		err = parallel.Sleep(ctx, max(cpuWindow-time.Since(began), cpuWindow/3))
	}
	if err != nil {
		return Reading{}, err
	}
	return m.read(ctx, snapshot, m.options.WithCapacity)
}

func (m *Meter) read(ctx context.Context, site Site, withCapacity bool) (Reading, error) {
	survey, err := m.findSandboxes(ctx, site)
	if err != nil {
		return Reading{}, err
	}
	reading := Reading{Machine: survey.Machine, Uses: site.Sample(ctx, survey)}
	for i, use := range reading.Uses {
		if survey.Sandboxes[i].BelongsTo(m.options.Project.Name) {
			reading.Total = reading.Total.Add(use)
		}
	}
	if withCapacity {
		reading.Capacity = site.capacity(ctx, m.options, reading)
	}
	return reading, nil
}

func (m *Meter) findSandboxes(ctx context.Context, site Site) (Survey, error) {
	if m.namedIDs != nil {
		survey, err := site.Survey(ctx, backend.Query{Project: m.options.Project.Name, Others: true})
		survey.Sandboxes = slices.DeleteFunc(survey.Sandboxes, func(s containers.Sandbox) bool {
			return !slices.Contains(m.namedIDs, s.ID)
		})
		return survey, err
	}
	named := len(m.options.Names) > 0
	survey, err := site.Survey(ctx, backend.Query{
		Project: m.options.Project.Name, Names: m.options.Names, Others: m.options.Others, OnlyRunning: !named,
	})
	if err == nil && named {
		for _, s := range survey.Sandboxes {
			m.namedIDs = append(m.namedIDs, s.ID)
		}
	}
	return survey, err
}
