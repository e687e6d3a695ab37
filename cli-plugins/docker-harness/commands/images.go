package commands

import (
	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"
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
		Short: "Print the name and tag of an image's current version",
		Long:  "Print the name and tag of an image's current version. Without NAME, this is the image that sandboxes run.",
		Example: `
			docker run --rm "$(docker harness images ref)"
			docker harness images ref base`,
		Args:              cli.RequiresMaxArgs(1),
		ValidArgsFunction: a.completeImages,
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := a.loadProject()
			if err != nil {
				return err
			}
			var name string
			if len(args) > 0 {
				name = args[0]
				if _, err := p.ImageProject().Find(name); err != nil {
					return cannotStart(err)
				}
			}
			reference, _, err := p.SandboxImage(name)
			if err != nil {
				return cannotStart(err)
			}
			a.printf("%s", reference)
			return nil
		},
	}
}
