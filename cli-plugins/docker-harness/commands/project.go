package commands

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/sandbox"
)

func newProjectCommand(a *app) *cobra.Command {
	return group("project", "See and change what is recorded about the project", `
		docker harness project ls
		docker harness project adopt`,
		newProjectListCommand(a),
		newProjectAdoptCommand(a),
		newProjectApproveCommand(a),
	)
}

type checkoutRow struct {
	Dir         string
	ThisMachine bool
	RecordedAt  time.Time
	// The rules are left out if the checkout has recorded none.
	Protect           []string            `json:",omitempty"`
	MinAgeSeconds     *float64            `json:",omitempty"`
	KeepFailedSeconds *float64            `json:",omitempty"`
	Unsaved           sandbox.UnsavedRule `json:",omitempty"`

	rules string
}

var checkoutsTable = output.Table[checkoutRow]{
	Header: []string{"CHECKOUT", "MACHINE", "RECORDED", "RULES"},
	Cells: func(r checkoutRow, _ output.Options) []string {
		machine := "another"
		if r.ThisMachine {
			machine = "this one"
		}
		return []string{r.Dir, machine, units.Ago(r.RecordedAt, time.Now()), cmp.Or(r.rules, "none")}
	},
	Key: func(r checkoutRow, _ output.Options) string { return r.Dir },
}

func newProjectListCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:     "ls [OPTIONS]",
		Aliases: []string{"list"},
		Short:   "List the project's checkouts, with the rules that each has recorded",
		Long: "List the directories that are recorded on the engine under the project's name, with their rules.\n\n" +
			"The strictest of these rules applies to the project's sandboxes, wherever a command is run.",
		Example: `
			docker harness project ls`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			return a.printCheckouts(cmd.Context(), c, format)
		},
	}
	addListFlags[checkoutRow](cmd, &format)
	return cmd
}

func (a *app) printCheckouts(ctx context.Context, c *harness.Client, format output.Options) error {
	checkouts, err := c.Checkouts(ctx)
	if err != nil {
		return cannotStart(err)
	}
	rows := make([]checkoutRow, len(checkouts))
	for i, checkout := range checkouts {
		row := checkoutRow{Dir: checkout.Dir, ThisMachine: checkout.ThisMachine, RecordedAt: checkout.RecordedAt}
		switch rules := checkout.Rules; {
		case rules == nil:
		case rules.Unreadable != nil:
			row.rules = "cannot be read: " + rules.Unreadable.Error()
		default:
			row.Protect, row.MinAgeSeconds, row.KeepFailedSeconds = rules.Protect, new(rules.MinAge.Seconds()), new(rules.KeepFailed.Seconds())
			row.Unsaved = rules.Unsaved
			row.rules = record.Rules{Protect: rules.Protect, MinAge: rules.MinAge, KeepFailed: rules.KeepFailed, Unsaved: rules.Unsaved}.String()
		}
		rows[i] = row
	}
	return checkoutsTable.Print(a.Out(), format, rows)
}

func newProjectAdoptCommand(a *app) *cobra.Command {
	var options harness.AdoptOptions
	cmd := &cobra.Command{
		Use:   "adopt [OPTIONS]",
		Short: "Say that this directory is a checkout of the project that has its name",
		Long: "Say that this directory is a checkout of the project that has its name on the engine.\n\n" +
			"Worktrees, clones and moved git repositories are recognised without this. Afterwards, commands in this\n" +
			"directory can run, replace and remove that project's images and sandboxes.",
		Example: `
			docker harness project adopt
			docker harness project adopt --replace-rules`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			if err := c.Adopt(cmd.Context(), options); err != nil {
				return cannotStart(err)
			}
			return a.printCheckouts(cmd.Context(), c, output.Options{})
		},
	}
	cmd.Flags().BoolVar(&options.ReplaceRules, "replace-rules", false,
		"Follow only this harness.yaml, even if other checkouts have recorded stricter rules")
	return cmd
}
