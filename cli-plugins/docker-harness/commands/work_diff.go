package commands

import (
	"cmp"
	"context"
	"io"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

func newWorkDiffCommand(a *app) *cobra.Command {
	var options harness.DiffOptions
	cmd := &cobra.Command{
		Use:   "diff [OPTIONS] SANDBOX",
		Short: "Show a sandbox's work against the commit that it started from",
		Long: "Show a sandbox's work, with its uncommitted files, against the commit that it started from.\n\n" +
			"Nothing is fetched. In a terminal, control characters are escaped. In a file or a pipe, the patch is exact.",
		Example: `
			docker harness work diff coder-1
			docker harness work diff --stat coder-1`,
		Args:              cli.ExactArgs(1),
		ValidArgsFunction: a.completeWork,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runWorkDiff(cmd.Context(), a, args[0], options)
		},
	}
	cmd.Flags().BoolVar(&options.Stat, "stat", false, "Show only which files were changed, and by how many lines")
	return cmd
}

func runWorkDiff(ctx context.Context, a *app, name string, options harness.DiffOptions) error {
	c, err := a.open()
	if err != nil {
		return err
	}
	to, finish := io.Writer(a.Out()), func() error { return nil }
	if a.Out().IsTerminal() {
		escaped := output.NewEscapingWriter(to)
		to, finish = escaped, escaped.Close
	}
	shown, err := c.DiffWork(ctx, name, to, options)
	if err = cmp.Or(err, finish()); err == nil && len(shown) == 0 {
		a.notef("%s has no work.", name)
	}
	return workError(err)
}
