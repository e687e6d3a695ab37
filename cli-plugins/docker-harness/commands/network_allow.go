package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/egress/preset"
)

func newNetworkAllowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "allow HOST|PRESET [HOST|PRESET...]",
		Short: "Add hosts or presets to the allowlist, and apply it",
		Long: "Add hosts or presets to the allowlist in harness.yaml, and apply it to the sandboxes that exist.\n" +
			"The file keeps its comments and its layout. A project that has no allowlist gets one.\n\n" +
			"The names npm, go and apt add the hosts that the tool is set to download from.",
		Example: `
			docker harness network allow api.example.com git.example.com:8443
			docker harness network allow github pypi
			docker harness network allow npm`,
		Args: cli.RequiresMinArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			return offer(slices.Concat(preset.Names(), preset.Tools()), args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return runNetworkAllow(cmd.Context(), a, args) },
	}
}

func runNetworkAllow(ctx context.Context, a *app, names []string) error {
	p, api, err := a.openEngine()
	if err != nil {
		return err
	}
	c := a.clientOn(p, api)
	allowed, err := withApproval(ctx, a, c, func() (harness.Allowed, error) { return c.Allow(ctx, names...) })
	for _, name := range allowed.Presets {
		a.printf("Added %s to network.presets", name)
	}
	for _, host := range allowed.Hosts {
		a.printf("Added %s to network.allow", host)
	}
	switch {
	case errors.Is(err, harness.ErrInvalidHost):
		return withCode(exitUsage, err)
	case err != nil && len(allowed.Sandboxes) == 0 && len(allowed.Presets)+len(allowed.Hosts) > 0:
		return fmt.Errorf("harness.yaml was changed, but running sandboxes did not get the change: %w\n"+
			"To try again, run: docker harness network apply", err)
	}
	return a.printResults(harness.Updated, allowed.Sandboxes, err)
}
