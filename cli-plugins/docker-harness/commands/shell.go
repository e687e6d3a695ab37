package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/docker/cli/cli"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type shellOptions struct {
	command *string
	run     string
	role    string
}

func newShellCommand(a *app) *cobra.Command {
	var options shellOptions
	cmd := &cobra.Command{
		Use:   "shell [OPTIONS] [SANDBOX]",
		Short: "Open a shell in a running or stopped sandbox",
		Long: "Open a shell in a sandbox. The shell is bash, or sh if there is no bash.\n\n" +
			"If the sandbox is stopped, the shell opens in a temporary copy, with read-only volumes and no network.\n" +
			"On a cluster, it opens among the sandbox's own files. The sandbox's own command is not run again.",
		Example: `
			docker harness shell coder-1
			docker harness shell coder-1 -c 'git status'
			docker harness shell --run nightly-42 --role checks`,
		Annotations: map[string]string{handlesSignals: "true"},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				meant := shellescape.QuoteCommand([]string{args[0], "-c", strings.Join(args[1:], " ")})
				return fmt.Errorf("shell takes one sandbox. To run a command in it: docker harness shell %s", meant)
			}
			if (len(args) == 1) == (options.run != "") || options.role != "" && options.run == "" {
				return errors.New("name one sandbox, or give --run ID. --role can be used only with --run")
			}
			return nil
		},
		ValidArgsFunction: a.completeSandboxes,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withRunExitCode(runShell(cmd.Context(), a, options, args))
		},
	}
	cmd.Flags().VarP(optionalFlag(&options.command, "string", nonEmpty), "command", "c",
		"Run this command instead of an interactive shell")
	cmd.Flags().Var(valueFlag(&options.role, "string", config.ParseRole), "role",
		"With --run, select the sandbox that has this role")
	a.addRunFlag(cmd, &options.run, "Select the sandbox with this run ID")
	return cmd
}

func runShell(ctx context.Context, a *app, options shellOptions, names []string) error {
	p, b, err := a.openBackend()
	if err != nil {
		return err
	}
	c := a.clientOf(p, b)
	if err := c.Check(ctx); err != nil {
		return interruptedOr(ctx, err)
	}
	query := backend.Query{Project: p.Project, Names: names, Run: options.run}
	api, notDocker := docker.API(b, "shell")
	if notDocker != nil {
		return a.shellInPod(ctx, c, query, options)
	}
	target, err := docker.FindShellTarget(ctx, api, query, options.role)
	if err != nil {
		return interruptedOr(ctx, err)
	}
	s := target.Sandbox
	if target.Shell == "" {
		a.notef("%s has neither bash nor sh. To copy files out of it, run: docker harness cp %[1]s:PATH .", s.Name)
		return cli.StatusError{StatusCode: exitNoSuchCommand}
	}
	command := []string{target.Shell}
	if options.command != nil {
		command = append(command, "-c", *options.command)
	}
	terminal := a.In().IsTerminal() && a.Out().IsTerminal()
	streams := backend.Streams{Attached: true, OpenStdin: true, Terminal: terminal}
	if !s.Running() {
		return a.shellInCopy(ctx, api, target, command, streams)
	}
	return a.exec(ctx, c, s.ID, execOptions{ExecOptions: harness.ExecOptions{Command: command}, openStdin: true, terminal: terminal})
}

func (a *app) shellInPod(ctx context.Context, c *harness.Client, query backend.Query, options shellOptions) error {
	survey, err := backend.Select(ctx, a.cluster, query)
	if err != nil {
		return interruptedOr(ctx, err)
	}
	s, err := backend.OnlyWithRole(survey.Sandboxes, query.Run, options.role)
	if err != nil {
		return err
	}
	command := []string{"sh", "-c", `exec "$(command -v bash || echo sh)" "$@"`, "sh"}
	if options.command != nil {
		command = append(command, "-c", *options.command)
	}
	terminal := a.In().IsTerminal() && a.Out().IsTerminal()
	if s.Running() {
		return a.exec(ctx, c, s.ID, execOptions{ExecOptions: harness.ExecOptions{Command: command}, openStdin: true, terminal: terminal})
	}
	if err := s.CheckBelongsTo(query.Project); err != nil {
		return err
	}
	a.notef("%s is stopped. A cluster cannot copy it, so these are its real files, and your changes stay.", s.Name)
	return a.shellInStoppedPod(ctx, s.ID, command, terminal)
}

func (a *app) shellInCopy(
	ctx context.Context, api client.APIClient, target docker.ShellTarget, command []string, streams backend.Streams,
) error {
	a.notef("%s is stopped, so this is a temporary copy of it. Its volumes are read-only, and your changes will be lost.",
		target.Sandbox.Name)
	spinner := output.NewSpinner(a.Err())
	spinner.Show("copying its files")
	id, remove, err := docker.Copy(ctx, api, target.Host, target.Sandbox, command, streams)
	spinner.Hide()
	if err != nil {
		return interruptedOr(ctx, err)
	}
	defer func() { a.warn(remove()) }()
	if ctx.Err() != nil {
		return interruptedOr(ctx, nil)
	}
	return a.startAttached(ctx, api, id, streams, false)
}
