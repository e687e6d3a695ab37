package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
)

func newSandboxesStopCommand(a *app) *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use:   "stop [OPTIONS] [SANDBOX...]",
		Short: "Stop sandboxes, without making them count as failed",
		Long: "Stop sandboxes. Unlike docker stop, this does not make them count as failed.\n\n" +
			"Docker removes a sandbox that was created with \"docker run --rm\" when it stops.\n" +
			"If such a sandbox is kept, it is paused instead.",
		Example: `
			docker harness sandboxes stop coder-1
			docker harness sandboxes stop --run nightly-42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			results, err := c.Stop(cmd.Context(), selectionOf(args, run))
			return a.printResults(harness.Stopped, results, err)
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	return cmd
}
