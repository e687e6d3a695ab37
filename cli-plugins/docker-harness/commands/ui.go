package commands

import (
	"context"
	"errors"

	"github.com/docker/cli/cli"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/ui/dashboard"
)

func newDashboardCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "ui",
		Short: "Open the full-screen dashboard",
		Example: `
			docker harness ui`,
		Annotations: map[string]string{handlesSignals: "true"},
		RunE:        func(cmd *cobra.Command, _ []string) error { return runDashboard(cmd.Context(), a) },
	}
}

func runDashboard(ctx context.Context, a *app) error {
	if !a.In().IsTerminal() || !a.Out().IsTerminal() {
		return cannotStart(errors.New("the dashboard needs a terminal. Without one, use: docker harness sandboxes ls"))
	}
	p, b, err := a.openBackend()
	if err != nil {
		return err
	}
	api, _ := docker.API(b, "the dashboard")
	if a.cluster != nil {
		if _, err := a.cluster.Host(ctx); err != nil {
			return cannotStart(err)
		}
	} else if _, err := engine.Call(ctx, api.Ping, client.PingOptions{}); client.IsErrConnectionFailed(err) {
		return cannotStart(err)
	}
	// The dashboard handles signals itself, so that Ctrl-C in a build which it started ends only that build.
	options := dashboard.Options{API: api, Cluster: a.cluster, Project: p, Terminal: a.dashboardTerminal(p.Project)}
	err = dashboard.Run(context.WithoutCancel(ctx), options)
	if errors.Is(err, dashboard.ErrInterrupted) {
		return cli.StatusError{StatusCode: exitInterrupted}
	}
	return err
}
