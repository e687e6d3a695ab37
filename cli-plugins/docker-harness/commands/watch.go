package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/lifecycle/watch"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type watchOptions struct {
	prune  harness.PruneOptions
	every  *time.Duration
	format output.Options
}

func newWatchCommand(a *app) *cobra.Command {
	var options watchOptions
	cmd := &cobra.Command{
		Use:   "watch [OPTIONS]",
		Short: "Prune at intervals, and cap sandboxes as they start",
		Long: "Prune now and at intervals without asking, cap sandboxes as they start, report memory kills and collect refusals,\n" +
			"until it is stopped. It reads harness.yaml again each time, and outlives restarts of the engine.",
		Example: `
			docker harness watch
			docker harness watch --every 10m --idle 2h`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runWatch(cmd.Context(), a, options) },
	}
	cmd.Flags().Var(optionalFlag(&options.every, "duration", parsePeriod), "every", "Time between prunes (default 1h)")
	addMinAgeFlag(cmd, &options.prune.MinAge)
	addIdleFlag(cmd, &options.prune.Idle)
	addFormatFlag[watch.Event](cmd, &options.format)
	return cmd
}

func runWatch(ctx context.Context, a *app, options watchOptions) error {
	cfg, api, err := a.openEngine()
	if err != nil {
		return err
	}
	if _, err := engine.ReadHost(ctx, api); err != nil {
		return cannotStart(err)
	}
	w := watch.Watch{
		Client: a.clientOn(cfg, api), API: api, Refusals: cfg.RefusalStore(),
		Every: orElse(options.every, time.Hour), Prune: options.prune,
		Report: func(e watch.Event) {
			if !options.format.ForPeople() {
				_ = output.Table[watch.Event]{}.Print(a.Out(), options.format, []watch.Event{e})
				return
			}
			if e.Name != "" {
				e.Detail = e.Name + ": " + e.Detail
			}
			a.printf("%s  %-11s  %s", e.Time.Local().Format(time.RFC3339), e.Topic, e.Detail)
		},
	}
	w.Run(ctx)
	return nil
}
