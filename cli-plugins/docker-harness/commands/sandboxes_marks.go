package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

func newSandboxesKeepCommand(a *app) *cobra.Command {
	var options harness.KeepOptions
	cmd := markCommand(a, "keep", "Protect sandboxes from removal, even when nothing uses them", `
		docker harness sandboxes keep --reason 'flaky test' --for 7d coder-1
		docker harness sandboxes keep --run nightly-42`,
		func(c *harness.Client, ctx context.Context, selection harness.Selection) ([]harness.Result, error) {
			return c.Keep(ctx, selection, options)
		})
	cmd.Flags().Var(valueFlag(&options.Reason, "string", oneLine), "reason",
		"Why the sandbox is kept. The reason is shown with its verdict")
	cmd.Flags().Var(valueFlag(&options.For, "duration", parsePeriod), "for",
		"How long to keep the sandbox (default: until you run unkeep)")
	return cmd
}

func newSandboxesUnkeepCommand(a *app) *cobra.Command {
	return markCommand(a, "unkeep", "Stop keeping sandboxes, so that prune can remove them", `
		docker harness sandboxes unkeep coder-1`, (*harness.Client).Unkeep)
}

func newSandboxesRenewCommand(a *app) *cobra.Command {
	var options harness.RenewOptions
	cmd := markCommand(a, "renew", "Renew the lease of sandboxes, so that they count as in use for longer", `
		docker harness sandboxes renew --run nightly-42
		docker harness sandboxes renew --ttl 30m coder-1`,
		func(c *harness.Client, ctx context.Context, selection harness.Selection) ([]harness.Result, error) {
			return c.Renew(ctx, selection, options)
		})
	cmd.Flags().Var(durationFlag(&options.TTL), "ttl", "How long the lease lasts from now (default: as long as before)")
	return cmd
}

func newSandboxesReleaseCommand(a *app) *cobra.Command {
	return markCommand(a, "release", "Mark sandboxes as no longer in use, even if they have a live owner or a lease", `
		docker harness sandboxes release --run nightly-42`, (*harness.Client).Release)
}

// sandboxAction has the shape of a method of the client.
type sandboxAction func(*harness.Client, context.Context, harness.Selection) ([]harness.Result, error)

func markCommand(a *app, verb, short, example string, mark sandboxAction) *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use: verb + " [OPTIONS] [SANDBOX...]", Short: short, Example: example,
		RunE: func(cmd *cobra.Command, names []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			spinner := output.NewSpinner(a.Err())
			spinner.Show("saving the change, and waiting for any running prune to finish")
			results, err := mark(c, cmd.Context(), selectionOf(names, run))
			spinner.Hide()
			return a.printResults(harness.Updated, results, err)
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	return cmd
}
