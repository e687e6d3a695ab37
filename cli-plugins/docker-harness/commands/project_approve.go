package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

func newProjectApproveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "approve",
		Short: "Approve changes to harness.yaml that a sandbox could have made",
		Long: "Approve the changes to harness.yaml that give sandboxes or builds more than before, and list them.\n\n" +
			"This is needed only if a sandbox could write to the file, as it can with -v .:/workspace.",
		Example: `
			docker harness project approve`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			changes, err := c.ApprovePolicy(cmd.Context())
			if err != nil {
				return cannotStart(err)
			}
			if len(changes) == 0 {
				a.notef("harness.yaml gives no more than before, so there was nothing to approve.")
			}
			for _, change := range changes {
				a.printf("Approved: %s", change)
			}
			return nil
		},
	}
}

// withApproval calls act. If harness.yaml needs approval and a person is there to give it, it asks, and calls act again.
func withApproval[T any](ctx context.Context, a *app, c *harness.Client, act func() (T, error)) (T, error) {
	result, err := act()
	if !errors.Is(err, harness.ErrPolicyNotApproved) || !a.In().IsTerminal() || !a.Err().IsTerminal() {
		return result, err
	}
	fmt.Fprintln(a.Err(), "Warning:", text.EscapeLines(err.Error()))
	if !a.confirm(ctx, "\nApprove these changes now?") {
		return result, failure.New(harness.ErrPolicyNotApproved, "the changes were not approved, so nothing was done")
	}
	if _, err := c.ApprovePolicy(ctx); err != nil {
		return result, err
	}
	return act()
}
