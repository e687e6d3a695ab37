package commands

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/sandbox"
)

// workRow has no String method, so that a template can print it whole.
type workRow sandbox.Work

var workTable = output.Table[workRow]{
	Header: []string{"SANDBOX ID", "NAME", "PATH", "BRANCH", "COMMITS", "FILES", "LINES", "STATE"},
	Cells: func(w workRow, o output.Options) []string {
		if w.Problem != "" {
			return []string{o.ID(w.ID), w.Name, w.Path, "", "", "", "", string(w.State) + ": " + w.Problem}
		}
		branches := sandbox.Work(w).Branches()
		branch := branches[0]
		if len(branches) > 1 {
			branch += fmt.Sprintf(" and %d more", len(branches)-1)
		}
		return []string{
			o.ID(w.ID), w.Name, w.Path, branch, strconv.Itoa(w.Commits), strconv.Itoa(w.Files),
			fmt.Sprintf("+%d -%d", w.Insertions, w.Deletions), string(w.State),
		}
	},
	Key: func(w workRow, _ output.Options) string { return w.Name },
}

func workRows(all []sandbox.Work) []workRow {
	rows := make([]workRow, len(all))
	for i, w := range all {
		rows[i] = workRow(w)
	}
	return rows
}

func newWorkListCommand(a *app) *cobra.Command {
	var (
		format  output.Options
		options harness.ListWorkOptions
		only    filter[workRow]
	)
	cmd := &cobra.Command{
		Use:     "ls [OPTIONS]",
		Aliases: []string{"list"},
		Short:   "List the work in sandboxes, and the work that was saved from removed ones",
		Long: "List the work in sandboxes, and the work that was saved from removed ones.\n\n" +
			"There is a row for each git repository that has new commits, stashes or uncommitted files.",
		Example: `
			docker harness work ls
			docker harness work ls --run nightly-42
			docker harness work ls -q --filter state=unsaved`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			all, err := c.ListWork(cmd.Context(), options)
			if err != nil {
				return cannotStart(err)
			}
			return workTable.Print(a.Out(), format, only.apply(workRows(all)))
		},
	}
	a.addRunFlag(cmd, &options.Run, "List only the work of the sandboxes with this run ID")
	cmd.Flags().BoolVarP(&options.All, "all", "a", false, "Also show the work that was saved in other projects")
	addListFlags[workRow](cmd, &format)
	only = addFilterFlag(cmd, map[string]filterKey[workRow]{
		"name":  matches(func(w workRow) string { return w.Name }),
		"run":   equals(func(w workRow) string { return w.Run }),
		"state": oneOf(func(w workRow) sandbox.WorkState { return w.State }, sandbox.WorkUnsaved, sandbox.WorkFetched, sandbox.WorkSaved),
	})
	return cmd
}
