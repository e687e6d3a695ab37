package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

func newSandboxesStartCommand(a *app) *cobra.Command {
	var run string
	var attach, openStdin bool
	cmd := &cobra.Command{
		Use:   "start [OPTIONS] [SANDBOX...]",
		Short: "Start stopped sandboxes again, with their services",
		Long: "Start stopped sandboxes again, with their services and ports, and make them in use again.\n\n" +
			"Each runs its command from the beginning. A setup that has succeeded is not repeated, and a timeout begins anew.\n" +
			"Of a sandbox that is running, the services and the relay of ports that are down are started.",
		Example: `
			docker harness sandboxes start -ai coder-1
			docker harness sandboxes start --run nightly-42`,
		Annotations: map[string]string{handlesSignals: "true"},
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx := cmd.Context()
			if attach || openStdin {
				return runStartAttached(ctx, a, names, openStdin)
			}
			c, err := a.open()
			if err != nil {
				return err
			}
			results, err := c.Resume(ctx, selectionOf(names, run))
			return interruptedOr(ctx, a.printResults(harness.Running, results, err))
		},
	}
	a.acceptSandboxesOrRun(cmd, &run)
	cmd.Flags().BoolVarP(&attach, "attach", "a", false, "Show the sandbox's output, and wait until its command ends")
	cmd.Flags().BoolVarP(&openStdin, "interactive", "i", false, "Like --attach, and attach stdin too")
	return cmd
}

func runStartAttached(ctx context.Context, a *app, names []string, openStdin bool) error {
	if len(names) != 1 {
		return badUsage("name exactly one sandbox to attach to")
	}
	p, b, err := a.openBackend()
	if err != nil {
		return err
	}
	connect := func(ctx context.Context, s sandbox.Sandbox) error {
		api, notDocker := docker.API(b, "start")
		if notDocker != nil {
			return a.returnToPod(ctx, s, podAttachment{Streams: backend.Streams{OpenStdin: openStdin}, start: true}, true)
		}
		details, err := engine.Inspect(ctx, api, s.ID)
		if err != nil {
			return err
		}
		streams := backend.Streams{Terminal: details.Config.Tty, OpenStdin: openStdin, Attached: true}
		if err := a.In().CheckTty(openStdin, streams.Terminal); err != nil {
			return err
		}
		return a.startAttached(ctx, api, s.ID, streams, outlivesTerminal(streams))
	}
	return a.returnTo(ctx, a.clientOf(p, b), names[0], harness.AttachOptions{Start: true, Connect: connect})
}
