package commands

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/text"
	"github.com/docker-harness/docker-harness/prune"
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

// printActed prints each name as docker stop does, and each failure as an error.
func (a *app) printActed(expected prune.Action, items []prune.Item, err error) error {
	if err != nil {
		return cannotStart(err)
	}
	for _, item := range items {
		if item.Action == prune.Failed {
			a.notef("%s: %s", item.Name, item.Reason)
		} else {
			a.printf("%s", item.Name)
		}
		if item.Action != expected && item.Action != prune.Failed {
			a.notef("%s was %s: %s", item.Name, item.Action, item.Reason)
		}
	}
	return failuresAmong(items)
}

// printEach is printActed for work that gives each sandbox an error or none.
func (a *app) printEach(sandboxes []sandbox.Sandbox, failures []error) (err error) {
	for i, s := range sandboxes {
		if failures[i] == nil {
			a.printf("%s", s.Name)
		} else {
			a.notef("%s: %s", s.Name, text.Joined(failures[i]))
			err = errReported
		}
	}
	return err
}
