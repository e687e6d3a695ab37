package commands

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/ui/output"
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
	cfg, err := a.loadProject()
	if err != nil {
		return err
	}
	sites := a.sites(options.contexts)
	meters := make([]*meter, len(sites))
	for i, s := range sites {
		meters[i] = &meter{site: s, cfg: cfg, options: options, sampler: usage.Sampler{API: s.api, Project: cfg.Project}}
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
		if options.noStream || parallel.Sleep(ctx, time.Second) != nil {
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
		frames = onEach(ctx, sites, func(i int, s *site) (statsFrame, error) { return meters[i].read(ctx, engine.Snapshot(s.api), true) })
	}
	return failuresOf(sites)
}
