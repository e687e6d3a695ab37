package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

var settingsTable = output.Table[config.Setting]{
	Header: []string{"KEY", "VALUE", "SOURCE"},
	Cells:  func(s config.Setting, _ output.Options) []string { return []string{s.Key, s.Value, s.Source} },
}

func newConfigCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:   "config [OPTIONS]",
		Short: "Show each setting, and where its value comes from",
		Example: `
			docker harness config
			docker harness --image-version 2.0 config --format json`,
		RunE: func(*cobra.Command, []string) error {
			p, err := a.loadProject()
			if err != nil {
				return err
			}
			return settingsTable.Print(a.Out(), format, p.Settings())
		},
	}
	addFormatFlag[config.Setting](cmd, &format)
	return cmd
}
