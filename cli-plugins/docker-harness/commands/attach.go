package commands

import (
	"context"
	"errors"

	"github.com/docker/cli/cli"
	clicontainer "github.com/docker/cli/cli/command/container"
	"github.com/moby/term"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/sandbox"
)

func newAttachCommand(a *app) *cobra.Command {
	var options clicontainer.AttachOptions
	cmd := &cobra.Command{
		Use:   "attach [OPTIONS] SANDBOX",
		Short: "Return to the command of a running sandbox",
		Long: "Connect your terminal to the command of a running sandbox, and make the sandbox in use again.\n\n" +
			"To leave a sandbox that has a terminal running, press Ctrl-P Ctrl-Q, or close your terminal.",
		Example: `
			docker harness attach coder-1`,
		Args:              cli.ExactArgs(1),
		ValidArgsFunction: a.completeOneSandbox,
		Annotations:       map[string]string{handlesSignals: "true"},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			return a.returnTo(cmd.Context(), c, args[0], harness.AttachOptions{Connect: func(ctx context.Context, s sandbox.Sandbox) error {
				if a.cluster != nil {
					how := podAttachment{Streams: backend.Streams{OpenStdin: !options.NoStdin}, detachKeys: options.DetachKeys}
					return a.returnToPod(ctx, s, how, options.Proxy)
				}
				return a.attachToRunning(ctx, s, options)
			}})
		},
	}
	cmd.Flags().BoolVar(&options.NoStdin, "no-stdin", false, "Do not attach stdin")
	cmd.Flags().BoolVar(&options.Proxy, "sig-proxy", true, "Pass signals on to the command, if it has no terminal")
	cmd.Flags().StringVar(&options.DetachKeys, "detach-keys", "", "Keys that detach, in place of ctrl-p,ctrl-q")
	return cmd
}

// returnTo attaches to a sandbox, and afterwards says what has become of it.
func (a *app) returnTo(ctx context.Context, c *harness.Client, name string, options harness.AttachOptions) error {
	connect, connected := options.Connect, false
	options.Connect = func(ctx context.Context, s sandbox.Sandbox) error {
		connected = true
		return connect(ctx, s)
	}
	s, exit := c.Attach(ctx, name, options)
	switch {
	case !connected:
		return interruptedOr(ctx, cannotStartIfNotFound(exit))
	case s.Running() && exit == nil:
		a.printDetached(s.Name)
	case s.Running():
		return interruptedOr(ctx, exit)
	default:
		a.printCause(s)
		if s.Labels[backend.LabelCheckout] != "" {
			a.notef("%s has stopped. To bring back its work: docker harness work fetch %[1]s", s.Name)
		}
	}
	return withTimeoutCode(s, exit)
}

// attachToRunning returns nil if the person has detached.
func (a *app) attachToRunning(ctx context.Context, s sandbox.Sandbox, options clicontainer.AttachOptions) error {
	ended := make(chan error, 1)
	// Until this context ends, RunAttach goes on resizing the sandbox's terminal, even after it has returned.
	attached, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	forOneAttachment := cliWithClient{a, attachmentClient{detachableClient{a.Client()}, attached}}
	go func() { ended <- clicontainer.RunAttach(attached, forOneAttachment, s.ID, &options) }()
	interrupted := ctx.Done()
	for {
		select {
		case err := <-ended:
			if _, detached := errors.AsType[term.EscapeError](err); detached {
				return nil
			}
			return err
		case <-interrupted:
		}
		// Ctrl-C is a signal only if the sandbox has no terminal. It has then been passed on, and the command decides.
		if interrupted = nil; !options.Proxy || !errors.Is(context.Cause(a.signals), errCtrlC) {
			a.In().RestoreTerminal()
			a.Out().RestoreTerminal()
			return context.Cause(ctx)
		}
	}
}
