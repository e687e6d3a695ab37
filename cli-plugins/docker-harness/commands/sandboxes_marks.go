package commands

import (
	"context"
	"time"

	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/text"
)

func newSandboxesKeepCommand(a *app) *cobra.Command {
	var terms sandbox.Keeping
	cmd := markCommand(a, "keep", "Keep sandboxes, whatever else is true of them", `
		docker harness sandboxes keep --reason 'flaky test' --for 7d coder-1
		docker harness sandboxes keep --run nightly-42`,
		func(ctx context.Context, api client.APIClient, s sandbox.Sandbox) error {
			return sandbox.Keep(ctx, api, s, terms)
		})
	cmd.Flags().Var(valueFlag(&terms.Reason, "string", oneLine), "reason", "Why, for whoever finds it")
	cmd.Flags().Var(optionalFlag(&terms.For, "duration", parsePeriod), "for", "How long (default: until unkeep)")
	return cmd
}

func newSandboxesUnkeepCommand(a *app) *cobra.Command {
	return markCommand(a, "unkeep", "Take away the keep mark of sandboxes", `
		docker harness sandboxes unkeep coder-1`, sandbox.Unkeep)
}

func newSandboxesRenewCommand(a *app) *cobra.Command {
	var ttl *time.Duration
	cmd := markCommand(a, "renew", "Start the lease of sandboxes again", `
		docker harness sandboxes renew --run nightly-42
		docker harness sandboxes renew --ttl 30m coder-1`,
		func(ctx context.Context, api client.APIClient, s sandbox.Sandbox) error {
			return sandbox.Renew(ctx, api, s, ttl)
		})
	cmd.Flags().Var(durationFlag(&ttl), "ttl", "How long the lease holds from now (default: as long as before)")
	return cmd
}

func newSandboxesReleaseCommand(a *app) *cobra.Command {
	return markCommand(a, "release", "Say that sandboxes are no longer in use, whatever their owner and lease say", `
		docker harness sandboxes release --run nightly-42`, sandbox.Release)
}

func markCommand(a *app, verb, short, example string, mark func(context.Context, client.APIClient, sandbox.Sandbox) error) *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use: verb + " [OPTIONS] [SANDBOX...]", Short: short, Example: example,
		RunE: func(cmd *cobra.Command, names []string) error {
			cfg, api, err := a.open()
			if err != nil {
				return err
			}
			survey, err := sandbox.Select(cmd.Context(), api, cfg.Project, names, run)
			if err != nil {
				return cannotStart(err)
			}
			for i, failure := range engine.Map(api, survey.Sandboxes, func(s sandbox.Sandbox) error {
				if err := s.Changeable(cfg.Project); err != nil {
					return err
				}
				return mark(cmd.Context(), api, s)
			}) {
				if name := survey.Sandboxes[i].Name; failure == nil {
					a.printf("%s", name)
				} else {
					a.notef("%s: %s", name, text.Joined(failure))
					err = errReported
				}
			}
			return err
		},
	}
	a.takeSandboxesOrRun(cmd, &run)
	return cmd
}
