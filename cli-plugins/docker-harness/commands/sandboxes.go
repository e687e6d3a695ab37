package commands

import (
	"errors"

	"github.com/spf13/cobra"
)

func newSandboxesCommand(a *app) *cobra.Command {
	cmd := group("sandboxes", "See which sandboxes are still needed, and act on them", `
		docker harness sandboxes ls
		docker harness sandboxes rm --run nightly-42`,
		newSandboxesListCommand(a),
		newSandboxesInspectCommand(a),
		newSandboxesKeepCommand(a),
		newSandboxesUnkeepCommand(a),
		newSandboxesRenewCommand(a),
		newSandboxesReleaseCommand(a),
		newSandboxesStopCommand(a),
		newSandboxesRemoveCommand(a),
		newSandboxesPruneCommand(a),
	)
	cmd.Aliases = []string{"sandbox"}
	return cmd
}

// takeSandboxesOrRun makes cmd act on SANDBOX... or on --run ID.
func (a *app) takeSandboxesOrRun(cmd *cobra.Command, run *string) {
	a.addRunFlag(cmd, run, "Act on every sandbox of this run")
	cmd.ValidArgsFunction = a.completeSandboxes
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if (len(args) > 0) == (*run != "") {
			return errors.New("name one or more sandboxes, or give --run ID, but not both")
		}
		return nil
	}
}
