package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/output"
	"github.com/docker-harness/docker-harness/internal/version"
)

type versionRow struct{ Version, Commit string }

func newVersionCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:   "version [OPTIONS]",
		Short: "Show the plugin's version and commit",
		Example: `
			docker harness version
			docker harness version --format '{{.Commit}}'`,
		RunE: func(*cobra.Command, []string) error {
			if format.ForPeople() {
				a.printf("docker harness version %s, commit %s", version.Version, version.Commit)
				return nil
			}
			return output.Table[versionRow]{}.Print(a.Out(), format, []versionRow{{version.Version, version.Commit}})
		},
	}
	addFormatFlag[versionRow](cmd, &format)
	return cmd
}
