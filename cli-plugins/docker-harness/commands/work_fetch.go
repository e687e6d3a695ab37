package commands

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/sandbox"
)

func newWorkFetchCommand(a *app) *cobra.Command {
	var (
		run    string
		format output.Options
	)
	cmd := &cobra.Command{
		Use:   "fetch [OPTIONS] [SANDBOX...]",
		Short: "Bring the work of sandboxes to branches of this repository",
		Long: "Bring the work of sandboxes to the branches harness/NAME of this repository, and print their names.\n\n" +
			"A sandbox may be running, stopped or removed. Its uncommitted files become a last commit.\n" +
			"Your files and your index are not touched, and no commit of yours is dropped.",
		Example: `
			docker harness work fetch coder-1
			docker harness work fetch --run nightly-42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runWorkFetch(cmd.Context(), a, args, run, format)
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	cmd.ValidArgsFunction = a.completeWork
	addFormatFlag[workRow](cmd, &format)
	return cmd
}

func runWorkFetch(ctx context.Context, a *app, names []string, run string, format output.Options) error {
	c, err := a.open()
	if err != nil {
		return err
	}
	all, err := c.FetchWork(ctx, selectionOf(names, run))
	if err != nil && !errors.Is(err, harness.ErrIncomplete) {
		return cannotStart(err)
	}
	for _, w := range all {
		a.printWork(w)
		if format.IsDefaultTable() && w.Problem == "" {
			for _, branch := range w.Branches() {
				a.printf("%s", branch)
			}
		}
	}
	for _, name := range names {
		name = path.Base(name)
		if !slices.ContainsFunc(all, func(w sandbox.Work) bool { return w.Name == name || strings.HasPrefix(w.ID, name) }) {
			a.notef("%s has no work, so no branch was made.", name)
		}
	}
	if run != "" && len(all) == 0 {
		a.notef("The sandboxes in run %q have no work, so no branch was made.", run)
	}
	if len(all) == 1 {
		a.printNextSteps(all[0])
	}
	if !format.IsDefaultTable() {
		if err := workTable.Print(a.Out(), format, workRows(all)); err != nil {
			return err
		}
	}
	if err != nil {
		return errReported
	}
	return nil
}
