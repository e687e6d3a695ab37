package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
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
		Short: "Show the CPU, memory and processes that sandboxes use, and their limits",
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
	cmd.Flags().BoolVarP(&options.all, "all", "a", false, "Also show the sandboxes of other projects and other programs")
	cmd.Flags().BoolVar(&options.noStream, "no-stream", false, "Print one reading and exit")
	return cmd
}

func runStats(ctx context.Context, a *app, options statsOptions) error {
	cfg, err := a.loadProject()
	if err != nil {
		return err
	}
	sites := a.sitesOf(cfg, options.contexts)
	meters := make([]*usage.Meter, len(sites))
	for i, s := range sites {
		measured := usage.OnEngine(s.api, cfg.Project)
		if a.cluster != nil {
			measured = usage.OnCluster(a.cluster, cfg.Project)
		}
		meters[i] = usage.NewMeter(measured, usage.MeterOptions{
			Project: cfg.LimitsProject(), Names: options.names, Others: options.all,
			WithCapacity: options.format.IsDefaultTable(),
		})
	}
	read := func(i int, _ *site) (usage.Reading, error) {
		if options.noStream {
			return meters[i].Once(ctx)
		}
		return meters[i].Next(ctx)
	}
	readings := onEach(ctx, sites, read)
	if noneAnswered(sites) {
		return failuresOf(sites)
	}
	screen := output.NewScreen(a.Out(), options.format.IsDefaultTable() && !options.noStream)
	for round := 1; ; round++ {
		frame, err := drawStats(options, sites, readings, a.Out().IsTerminal())
		if err != nil {
			return err
		}
		if err := screen.Show(frame); err != nil {
			return err
		}
		if options.noStream || parallel.Sleep(ctx, time.Second) != nil {
			return failuresOf(sites)
		}
		// Waiting for a lost engine delays the figures of the others, so it is tried again only now and then.
		if noneAnswered(sites) || round%15 == 0 {
			for _, s := range sites {
				if s.api != nil || a.cluster != nil {
					s.err = nil
				}
			}
		}
		readings = onEach(ctx, sites, read)
	}
}
