package commands

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/output"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/text"
	"github.com/docker-harness/docker-harness/internal/units"
	"github.com/docker-harness/docker-harness/internal/usage"
	"github.com/docker-harness/docker-harness/limits"
)

type statsOptions struct {
	format   output.Options
	contexts contexts
	names    []string
	all      bool
	noStream bool
}

func newStatsCommand(a *app) *cobra.Command {
	var options statsOptions
	cmd := &cobra.Command{
		Use:   "stats [OPTIONS] [SANDBOX...]",
		Short: "Show the CPU, memory and processes that sandboxes use, against their caps",
		Example: `
			docker harness stats
			docker harness stats --no-stream --format json`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: a.completeSandboxes,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.names = args
			return runStats(cmd.Context(), a, options)
		},
	}
	addListFlags[statsRow](cmd, &options.format)
	a.addContextsFlag(cmd, &options.contexts)
	cmd.Flags().BoolVarP(&options.all, "all", "a", false, "Also show other projects' and other runtimes' sandboxes")
	cmd.Flags().BoolVar(&options.noStream, "no-stream", false, "Print one reading and exit")
	return cmd
}

func runStats(ctx context.Context, a *app, options statsOptions) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	sites := a.sites(options.contexts)
	meters := make([]*meter, len(sites))
	for i, s := range sites {
		meters[i] = &meter{site: s, cfg: cfg, options: options, sampler: usage.Sampler{API: s.api}}
	}
	frames := onEach(ctx, sites, func(i int, _ *site) (statsFrame, error) { return meters[i].first(ctx) })
	if noneAnswered(sites) {
		return failuresOf(sites)
	}
	screen := output.NewScreen(a.Out(), options.format.ForPeople() && !options.noStream)
	for round := 1; ; round++ {
		var frame statsFrame
		for i, part := range frames {
			frame.rows, frame.footer = append(frame.rows, part.rows...), append(frame.footer, part.footer...)
			if s := sites[i]; s.err != nil && !options.noStream && options.format.ForPeople() {
				frame.footer = append(frame.footer, strings.TrimPrefix(s.context+": "+text.Joined(s.err), ": "))
			}
		}
		var drawn bytes.Buffer
		if err := withContexts(statsTable(a.Out().IsTerminal()), options.contexts).Print(&drawn, options.format, frame.rows); err != nil {
			return err
		}
		if len(frame.footer) > 0 {
			fmt.Fprintf(&drawn, "\n%s\n", text.Lines(strings.Join(frame.footer, "\n")))
		}
		if err := screen.Show(drawn.String()); err != nil {
			return err
		}
		if options.noStream || engine.Sleep(ctx, time.Second) != nil {
			break
		}
		// A lost engine is tried again, but seldom while it would hold up the frames of others.
		if noneAnswered(sites) || round%15 == 0 {
			for _, s := range sites {
				if s.api != nil {
					s.err = nil
				}
			}
		}
		frames = onEach(ctx, sites, func(i int, _ *site) (statsFrame, error) { return meters[i].read(ctx, true) })
	}
	return failuresOf(sites)
}

// meter takes readings of one engine.
type meter struct {
	*site

	cfg     *config.Config
	options statsOptions
	sampler usage.Sampler
	// ids are the sandboxes that were named, once they are found. One of them may go while the others are shown.
	ids []string
}

// first waits for a second sample if it is to be the only reading, since CPU use needs two.
func (m *meter) first(ctx context.Context) (statsFrame, error) {
	began := time.Now()
	frame, err := m.read(ctx, !m.options.noStream)
	if err != nil || !m.options.noStream {
		return frame, err
	}
	if len(frame.rows) > 0 {
		if err := engine.Sleep(ctx, max(usage.CPUWindow-time.Since(began), usage.CPUWindow/3)); err != nil {
			return frame, err
		}
	}
	return m.read(ctx, true)
}

func (m *meter) read(ctx context.Context, withTotal bool) (statsFrame, error) {
	api := engine.Snapshot(m.api)
	query := sandbox.Query{Project: m.cfg.Project, Others: m.options.all || m.ids != nil, OnlyRunning: len(m.options.names) == 0}
	if m.ids == nil {
		query.Names = m.options.names
	}
	survey, err := sandbox.Read(ctx, api, query)
	if err != nil {
		return statsFrame{}, err
	}
	if len(query.Names) > 0 {
		for _, s := range survey.Sandboxes {
			m.ids = append(m.ids, s.ID)
		}
	}
	shown := slices.DeleteFunc(survey.Sandboxes, func(s sandbox.Sandbox) bool { return m.ids != nil && !slices.Contains(m.ids, s.ID) })
	uses := m.sampler.Sample(ctx, survey.Host, shown)
	frame := statsFrame{}
	var total usage.Use
	for i, use := range uses {
		frame.rows = append(frame.rows, statsRow{inContext: inContext{m.context}, Use: use, host: &survey.Host})
		if shown[i].Of(m.cfg.Project) {
			total = total.Add(use)
		}
	}
	if !withTotal || !m.options.format.ForPeople() {
		return frame, nil
	}
	frame.footer = []string{fmt.Sprintf("Total: %s of the engine's %d CPUs, and %s of its %s",
		cmp.Or(known(total.CPUPercent, func(p float64) string { return fmt.Sprintf("%.2f", p/100) }), "an unknown share"),
		survey.Host.NCPU, units.Memory(orElse(total.MemoryBytes, 0)), units.Memory(survey.Host.MemTotal)), m.room(ctx, api, survey.Host, uses)}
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
	need := usage.Need(defaults.Caps[limits.Memory])
	return fmt.Sprintf("Room for %d more at %s each; %s", room.Free()/need, units.Memory(need), room)
}

type statsFrame struct {
	rows   []statsRow
	footer []string
}
