package commands

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"

	"github.com/docker/cli/cli"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/config"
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
		return cannotStart(errors.New("the dashboard needs a terminal; without one, use: docker harness sandboxes ls"))
	}
	cfg, api, err := a.open()
	if err != nil {
		return err
	}
	if _, err := engine.Call(ctx, api.Ping, client.PingOptions{}); client.IsErrConnectionFailed(err) {
		return cannotStart(err)
	}
	// The dashboard stays with the project that it was opened for.
	a.project = &cfg.Project
	// It handles signals itself, so that Ctrl-C in a build which it started ends only that.
	err = dashboard.Run(context.WithoutCancel(ctx), dashboard.Options{API: api, Project: func() (dashboard.Project, error) { return a.dashboardProject(cfg) }, Command: a.ownCommand})
	if errors.Is(err, dashboard.ErrInterrupted) {
		return cli.StatusError{StatusCode: exitInterrupted}
	}
	return err
}

func (a *app) dashboardProject(first *config.Config) (dashboard.Project, error) {
	cfg, err := a.reload(first)
	if err != nil {
		return dashboard.Project{}, err
	}
	image, _, _ := cfg.SandboxImage("")
	return dashboard.Project{
		Policy: cfg.Policy(), Prune: pruneOptionsOf(cfg), Limits: cfg.LimitsProject(), Doctor: doctorOptionsOf(cfg),
		References: cfg.References(), Image: image, EnvFor: cfg.Sandboxes.EnvFor, Allow: cfg.Network.Allow,
		StoragePaths: cfg.StoragePaths, Refusals: refusalStore(), Source: cfg.Source,
	}, nil
}

// ownCommand runs this plugin again, with docker's options and the global ones as they were given.
func (a *app) ownCommand(args ...string) *exec.Cmd {
	self, _ := os.Executable()
	global := slices.Concat(os.Args[1:1+dockerOptions(os.Args[1:])], []string{pluginName, "-C", a.dir, "--project", *a.project})
	if a.version != nil {
		global = append(global, "--image-version", *a.version)
	}
	if a.registry != nil {
		global = append(global, "--registry", *a.registry)
	}
	return exec.Command(self, append(global, args...)...)
}
