package commands

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

func newSandboxesKeepCommand(a *app) *cobra.Command {
	var terms sandbox.Keeping
	cmd := markCommand(a, "keep", "Keep sandboxes, whatever else is true of them", `
		docker harness sandboxes keep --reason 'flaky test' --for 7d coder-1
		docker harness sandboxes keep --run nightly-42`,
		func() sandbox.Marking { return sandbox.Keep(terms) })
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
		func() sandbox.Marking { return sandbox.Renew(ttl) })
	cmd.Flags().Var(durationFlag(&ttl), "ttl", "How long the lease holds from now (default: as long as before)")
	return cmd
}

func newSandboxesReleaseCommand(a *app) *cobra.Command {
	return markCommand(a, "release", "Say that sandboxes are no longer in use, whatever their owner and lease say", `
		docker harness sandboxes release --run nightly-42`, sandbox.Release)
}

func markCommand(a *app, verb, short, example string, marking func() sandbox.Marking) *cobra.Command {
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
			spinner := output.NewSpinner(a.Err())
			spinner.Show("marking, and waiting for any prune that is under way")
			failures := marking().Apply(cmd.Context(), api, cfg.Project, survey)
			spinner.Hide()
			return a.printEach(survey.Sandboxes, failures)
		},
	}
	a.takeSandboxesOrRun(cmd, &run)
	return cmd
}
