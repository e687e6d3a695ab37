package commands

import (
	"strings"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
)

func newImagesCommand(a *app) *cobra.Command {
	cmd := group("images", "Build, list and prune the project's images", `
		docker harness images build
		docker harness images ls`,
		newImagesBuildCommand(a),
		newImagesListCommand(a),
		newImagesRefCommand(a),
		newImagesPruneCommand(a),
	)
	cmd.Aliases = []string{"image"}
	return cmd
}

func newImagesRefCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "ref [NAME]",
		Short: "Print an image's current reference",
		Example: `
			docker run --rm "$(docker harness images ref)"
			docker harness images ref base`,
		Args:              cli.RequiresMaxArgs(1),
		ValidArgsFunction: a.completeImages,
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			project := cfg.ImageProject()
			name := config.DefaultImage
			if len(args) > 0 {
				name = args[0]
			} else if len(project.Images) == 1 {
				name = project.Images[0].Name
			}
			spec, err := project.Find(name)
			if err != nil && len(args) == 0 && len(project.Images) > 0 {
				return badUsage("name one of the project's images: %s", strings.Join(project.Names(), ", "))
			}
			if err != nil {
				return cannotStart(err)
			}
			a.printf("%s", project.Reference(spec))
			return nil
		},
	}
}
