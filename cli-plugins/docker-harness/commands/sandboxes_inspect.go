package commands

import (
	"context"
	"time"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

// sandboxDetails leaves out the values of environment variables and other programs' labels, which may be secrets.
type sandboxDetails struct {
	sandboxRow
	limitFields

	Workdir     string
	ImageID     string
	StartedAt   time.Time `json:",omitzero"`
	FinishedAt  time.Time `json:",omitzero"`
	Owner       sandbox.Owner
	LeaseEndsAt time.Time `json:",omitzero"`
	// Timeout is empty if the sandbox may run for ever.
	Timeout  string `json:",omitempty"`
	Execs    int
	Marks    []harness.Mark
	Mounts   []sandbox.Mount
	EnvNames []string
	// Work is empty if the sandbox has none.
	Work string
}

func newSandboxesInspectCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:   "inspect [OPTIONS] SANDBOX...",
		Short: "Show detailed information about sandboxes",
		Example: `
			docker harness sandboxes inspect coder-1
			docker harness sandboxes inspect --format '{{.Owner.State}}' coder-1`,
		Args:              cli.RequiresMinArgs(1),
		ValidArgsFunction: a.completeSandboxes,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runSandboxesInspect(cmd.Context(), a, format, args)
		},
	}
	addFormatFlag[sandboxDetails](cmd, &format)
	return cmd
}

func runSandboxesInspect(ctx context.Context, a *app, format output.Options, names []string) error {
	c, err := a.open()
	if err != nil {
		return err
	}
	listed, err := c.List(ctx, harness.ListOptions{Names: names, Work: true, Processes: true})
	if err != nil {
		return cannotStart(err)
	}
	all := make([]sandboxDetails, len(listed))
	for i, s := range listed {
		all[i] = sandboxDetailsOf(s)
	}
	if format.IsDefaultTable() {
		return output.JSON(a.Out(), all, "    ")
	}
	format.NoTrunc = true
	return output.Table[sandboxDetails]{}.Print(a.Out(), format, all)
}

func describeWork(s harness.Sandbox) string {
	if lost := s.LostFiles(); lost != "" && len(s.Work) == 0 {
		return "not known: " + lost
	}
	return sandbox.DescribeWork(s.Work)
}

func sandboxDetailsOf(s harness.Sandbox) sandboxDetails {
	return sandboxDetails{
		sandboxRow: sandboxRowOf(s), limitFields: limitFieldsOf(limits.OfLimits(s.Limits)),
		Workdir: s.Labels[sandbox.LabelWorkdir], ImageID: s.ImageID, StartedAt: s.Started, FinishedAt: s.Finished,
		Timeout: s.Labels[backend.LabelTimeout], Owner: s.Owner, LeaseEndsAt: s.Lease.Ends.UTC(), Execs: s.Execs, Work: describeWork(s),
		// An empty list is printed as [], and not as null.
		Marks:    append([]harness.Mark{}, s.Marks...),
		Mounts:   append([]sandbox.Mount{}, s.Mounts...),
		EnvNames: append([]string{}, s.EnvNames...),
	}
}
