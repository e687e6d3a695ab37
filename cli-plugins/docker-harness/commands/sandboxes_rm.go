package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
)

func newSandboxesRemoveCommand(a *app) *cobra.Command {
	var (
		run     string
		options = harness.RemoveOptions{MeasureVolumes: true}
	)
	cmd := &cobra.Command{
		Use:     "rm [OPTIONS] [SANDBOX...]",
		Aliases: []string{"remove"},
		Short:   "Remove sandboxes and their anonymous volumes",
		Long: "Remove sandboxes and their anonymous volumes.\n\n" +
			"Their unsaved work is saved first. If that fails, the sandbox stays, even with -f.",
		Example: `
			docker harness sandboxes rm coder-1
			docker harness sandboxes rm -f --run nightly-42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			results, err := c.Remove(cmd.Context(), selectionOf(args, run), options)
			return a.printResults(harness.Removed, results, err)
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	cmd.Flags().BoolVarP(&options.Force, "force", "f", false,
		"Also remove sandboxes that are in use or kept. Running ones are killed")
	addDiscardWorkFlag(cmd, &options.DiscardWork)
	return cmd
}
