package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/base/version"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

func newVersionCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:   "version [OPTIONS]",
		Short: "Show the plugin's version and commit",
		Example: `
			docker harness version
			docker harness version --format '{{.Commit}}'`,
		RunE: func(*cobra.Command, []string) error {
			build := version.Current()
			if format.IsDefaultTable() {
				a.printf("docker harness version %s, commit %s", build.Version, build.Commit)
				return nil
			}
			return output.Table[version.Build]{}.Print(a.Out(), format, []version.Build{build})
		},
	}
	addFormatFlag[version.Build](cmd, &format)
	return cmd
}
