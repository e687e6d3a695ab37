package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/lifecycle/watch"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type watchOptions struct {
	prune  harness.PruneOptions
	every  *time.Duration
	format output.Options
	all    bool
}

func newWatchCommand(a *app) *cobra.Command {
	var options watchOptions
	cmd := &cobra.Command{
		Use:   "watch [OPTIONS]",
		Short: "Prune regularly, and apply limits to sandboxes when they start",
		Long: "Run until you stop it, and meanwhile:\n\n" +
			"- prune at the start and at every interval, without asking for confirmation\n" +
			"- prune as soon as a disk budget is exceeded\n" +
			"- apply the project's limits to each sandbox that starts\n" +
			"- report a sandbox that runs out of memory, reaches its process limit or times out, once\n" +
			"- stop the services of each sandbox that stops\n" +
			"- save the network requests that were refused\n\n" +
			"It reads harness.yaml again before each prune, and continues after the engine restarts.",
		Example: `
			docker harness watch
			docker harness watch --all --max-disk 30g
			docker harness watch --every 10m --idle 2h`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runWatch(cmd.Context(), a, options) },
	}
	cmd.Flags().Var(optionalFlag(&options.every, "duration", parsePeriod), "every", "Time between prunes (default 1h)")
	addMinAgeFlag(cmd, &options.prune.MinAge)
	addIdleFlag(cmd, &options.prune.Idle)
	addBudgetFlags(cmd, &options.prune.Budget)
	addAllProjectsFlag(cmd, &options.all)
	addFormatFlag[watch.Event](cmd, &options.format)
	return cmd
}

// newWatch returns a watch of the project or of all projects, once their engine is known to answer.
func newWatch(ctx context.Context, a *app, all bool) (*watch.Watch, error) {
	w := &watch.Watch{All: all, Refusals: refusal.StoreBeside(history.DefaultPath())}
	var p *project.Project
	var err error
	if all {
		err = a.checkNoProjectIsChosen()
	} else {
		p, err = a.loadProject()
	}
	if err != nil {
		return nil, err
	}
	if !all && p.Cluster != nil {
		if w.Client, err = a.open(); err != nil {
			return nil, err
		}
		w.Cluster = a.cluster
		return w, cannotStart(w.Client.Check(ctx))
	}
	if w.API, err = a.connect(); err != nil {
		return nil, err
	}
	if _, err := engine.ReadHost(ctx, w.API); err != nil {
		return nil, cannotStart(err)
	}
	if all {
		w.Projects = a.projectsOn(w.API)
		return w, nil
	}
	w.Client = a.clientOn(p, w.API)
	return w, cannotStart(w.Client.Check(ctx))
}

func runWatch(ctx context.Context, a *app, options watchOptions) error {
	w, err := newWatch(ctx, a, options.all)
	if err != nil {
		return err
	}
	w.Every, w.Prune = orElse(options.every, time.Hour), options.prune
	w.Report = func(e watch.Event) {
		if !options.format.IsDefaultTable() {
			_ = output.Table[watch.Event]{}.Print(a.Out(), options.format, []watch.Event{e})
			return
		}
		if e.Name != "" {
			e.Detail = e.Name + ": " + e.Detail
		}
		if e.Project != "" && e.Project != e.Name {
			e.Detail = "[" + e.Project + "] " + e.Detail
		}
		a.printf("%s  %-11s  %s", e.Time.Local().Format(time.RFC3339), e.Topic, e.Detail)
	}
	w.Run(ctx)
	return nil
}
