package commands

import (
	"github.com/spf13/cobra"
)

func newWorkRemoveCommand(a *app) *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use:     "rm [OPTIONS] [SANDBOX...]",
		Aliases: []string{"remove"},
		Short:   "Delete the work that was saved from removed sandboxes",
		Long:    "Delete the work that was saved from removed sandboxes. Branches and existing sandboxes are not touched.",
		Example: `
			docker harness work rm coder-1
			docker harness work rm --run nightly-42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.loadProject()
			if err != nil {
				return err
			}
			removed, err := clientWithoutEngine(p).RemoveWork(cmd.Context(), selectionOf(args, run))
			for i, w := range removed {
				if i == 0 || w.ID != removed[i-1].ID {
					a.printf("%s", w.Name)
				}
			}
			return workError(err)
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	cmd.ValidArgsFunction = a.completeSavedWork
	return cmd
}
