package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/limits"
)

type statsFrame struct {
	rows   []statsRow
	footer []string
}

// meter takes readings of one engine.
type meter struct {
	*site

	cfg     *project.Project
	options statsOptions
	sampler usage.Sampler
	// ids are the sandboxes that were named, once they are found. One of them may go while the others are shown.
	ids []string
}

// first waits for a second sample if it is to be the only reading, since CPU use needs two.
func (m *meter) first(ctx context.Context) (statsFrame, error) {
	began := time.Now()
	// Only the counters are read twice.
	once := engine.Snapshot(m.api)
	frame, err := m.read(ctx, once, !m.options.noStream)
	if err != nil || !m.options.noStream {
		return frame, err
	}
	if len(frame.rows) > 0 {
		if err := parallel.Sleep(ctx, max(usage.CPUWindow-time.Since(began), usage.CPUWindow/3)); err != nil {
			return frame, err
		}
	}
	return m.read(ctx, once, true)
}

func (m *meter) read(ctx context.Context, api client.APIClient, withTotal bool) (statsFrame, error) {
	query := backend.Query{Project: m.cfg.Project, Others: m.options.all || m.ids != nil, OnlyRunning: len(m.options.names) == 0}
	if m.ids == nil {
		query.Names = m.options.names
	}
	survey, err := containers.Read(ctx, api, query)
	if err != nil {
		return statsFrame{}, err
	}
	if len(query.Names) > 0 {
		for _, s := range survey.Sandboxes {
			m.ids = append(m.ids, s.ID)
		}
	}
	shown := slices.DeleteFunc(survey.Sandboxes, func(s containers.Sandbox) bool { return m.ids != nil && !slices.Contains(m.ids, s.ID) })
	uses := m.sampler.Sample(ctx, survey.Host, shown)
	frame := statsFrame{}
	var total usage.Use
	for i, use := range uses {
		frame.rows = append(frame.rows, statsRow{inContext: inContext{m.context}, Use: use, host: &survey.Host})
		if shown[i].BelongsTo(m.cfg.Project) {
			total = total.Add(use)
		}
	}
	if !withTotal || !m.options.format.ForPeople() {
		return frame, nil
	}
	frame.footer = []string{fmt.Sprintf("Total: %s of the engine's %d CPUs, and %s of its %s",
		cmp.Or(known(total.CPUPercent, func(p float64) string { return fmt.Sprintf("%.2f", p/100) }), "an unknown share"),
		survey.Host.NCPU, units.Memory(orElse(total.MemoryBytes, 0)), units.Memory(survey.Host.MemTotal)), m.room(ctx, api, survey.Host, uses)}
	if len(uses) == 0 {
		frame.footer[0] = "No sandbox is running"
	}
	for i, line := range frame.footer {
		frame.footer[i] = strings.TrimPrefix(m.context+": "+line, ": ")
	}
	return frame, nil
}

func (m *meter) room(ctx context.Context, api client.APIClient, host engine.Host, uses []usage.Use) string {
	defaults, err := limits.ReadDefaults(ctx, api, m.cfg.LimitsProject())
	room, roomErr := usage.MeasureRoom(ctx, api, host, uses)
	if err = cmp.Or(err, roomErr); err != nil {
		return fmt.Sprintf("Room for one more: unknown (%v)", err)
	}
	need := backend.MemoryNeed(defaults.Caps[limits.Memory])
	return fmt.Sprintf("Room for %d more at %s each; %s", room.Free()/need, units.Memory(need), room)
}
