package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
)

func newSandboxesRemoveCommand(a *app) *cobra.Command {
	var (
		run   string
		force bool
	)
	cmd := &cobra.Command{
		Use:     "rm [OPTIONS] [SANDBOX...]",
		Aliases: []string{"remove"},
		Short:   "Remove sandboxes and their anonymous volumes",
		Example: `
			docker harness sandboxes rm coder-1
			docker harness sandboxes rm -f --run nightly-42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			options := harness.RemoveOptions{Force: force, MeasureVolumes: true}
			results, err := c.Remove(cmd.Context(), selectionOf(args, run), options)
			return a.printResults(harness.Removed, results, err)
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	cmd.Flags().BoolVarP(&force, "force", "f", false,
		"Also remove sandboxes that are in use or kept. Running ones are killed")
	return cmd
}
