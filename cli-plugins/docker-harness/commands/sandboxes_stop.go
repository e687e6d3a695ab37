package commands

import (
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/prune"
)

func newSandboxesStopCommand(a *app) *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use:   "stop [OPTIONS] [SANDBOX...]",
		Short: "Stop sandboxes, without that counting as a failure",
		Long: "Stop sandboxes, without that counting as a failure.\n\n" +
			"One that was created with \"docker run --rm\" goes when it stops. If it is kept, it is paused instead.",
		Example: `
			docker harness sandboxes stop coder-1
			docker harness sandboxes stop --run nightly-42`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, api, err := a.open()
			if err != nil {
				return err
			}
			policy := pruneOptionsOf(cfg)
			policy.Run = run
			items, err := prune.Stop(cmd.Context(), api, policy, args)
			return a.printActed(prune.Stopped, items, err)
		},
	}
	a.takeSandboxesOrRun(cmd, &run)
	return cmd
}
