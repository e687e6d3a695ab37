package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/cli/cli"
	"github.com/docker/cli/cli/command/completion"
	clicontainer "github.com/docker/cli/cli/command/container"
	"github.com/docker/cli/opts"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

type execOptions struct {
	harness.ExecOptions

	envFiles                    []string
	openStdin, terminal, detach bool
}

func newExecCommand(a *app) *cobra.Command {
	var options execOptions
	cmd := &cobra.Command{
		Use:   "exec [OPTIONS] SANDBOX COMMAND [ARG...]",
		Short: "Run a command in a running sandbox",
		Long: "Run a command in a running sandbox, which is in use until the command ends.\n\n" +
			"Unlike docker exec, this ends the command if you interrupt it or close the terminal.",
		Example: `
			docker harness exec coder-1 git status
			docker harness exec --timeout 10m coder-1 make test
			docker harness exec -it -u root coder-1 sh`,
		Args:              cli.RequiresMinArgs(2),
		ValidArgsFunction: a.completeOneSandbox,
		Annotations:       map[string]string{handlesSignals: "true"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Command = args[1:]; args[1] == "--" {
				options.Command = args[2:]
			}
			c, err := a.open()
			if err == nil {
				err = a.exec(cmd.Context(), c, args[0], options)
			}
			return withRunExitCode(err)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVarP(&options.openStdin, "interactive", "i", false, "Keep stdin open")
	flags.BoolVarP(&options.terminal, "tty", "t", false, "Allocate a terminal")
	flags.BoolVarP(&options.detach, "detach", "d", false, "Run the command in the background")
	addEnvFlags(cmd, &options.Env, &options.envFiles)
	flags.StringVarP(&options.User, "user", "u", "", `User to run as: NAME, UID[:GID], or "host" for yourself (default: the sandbox's)`)
	flags.StringVarP(&options.WorkingDir, "workdir", "w", "", "Working directory inside the sandbox")
	flags.Var(valueFlag(&options.Timeout, "duration", units.ParseDuration), "timeout",
		"End the command after this long, and exit with code 124")
	cmd.MarkFlagsMutuallyExclusive("detach", "timeout")
	return cmd
}

func addEnvFlags(cmd *cobra.Command, env, files *[]string) {
	cmd.Flags().StringArrayVarP(env, "env", "e", nil,
		"Set an environment variable as NAME=VALUE, or as NAME to use its value on this machine")
	cmd.Flags().StringArrayVar(files, "env-file", nil, "Read environment variables from a file")
	_ = cmd.RegisterFlagCompletionFunc("env", completion.EnvVarNames())
	_ = cmd.RegisterFlagCompletionFunc("env-file", completion.FileNames())
}

// withEnvFiles puts the variables in files before those of -e, which so override them.
func (a *app) withEnvFiles(env, files []string) ([]string, error) {
	fromFiles, err := opts.ReadKVEnvStrings(a.paths(files), nil)
	if err != nil {
		return nil, fmt.Errorf("--env-file: %w", err)
	}
	return slices.Concat(fromFiles, env), nil
}

// exec returns an error with the command's exit code, unless that is 0.
func (a *app) exec(ctx context.Context, c *harness.Client, name string, o execOptions) (err error) {
	if o.Env, err = a.withEnvFiles(o.Env, o.envFiles); err != nil {
		return err
	}
	o.Stdout, o.Stderr, o.EndWithCaller = a.Out(), a.Err(), !o.detach
	if o.openStdin {
		o.Stdin = a.In()
	}
	if o.terminal || o.detach {
		o.Connect = func(ctx context.Context, id, user string, env []string) (int, error) {
			if a.cluster != nil {
				return a.execInPod(ctx, id, user, env, o)
			}
			return a.execAsDocker(ctx, id, user, env, o)
		}
	}
	code, err := c.Exec(ctx, name, o.ExecOptions)
	switch {
	case errors.Is(err, sandbox.ErrTimedOut):
		return withCode(sandbox.ExitTimedOut, err)
	case err != nil:
		return interruptedOr(ctx, err)
	case code != 0:
		return cli.StatusError{StatusCode: code}
	}
	return nil
}

// execAsDocker uses docker/cli's own handling of the terminal.
func (a *app) execAsDocker(ctx context.Context, id, user string, env []string, o execOptions) (exitCode int, err error) {
	exec := clicontainer.NewExecOptions()
	exec.Interactive, exec.TTY, exec.Detach = o.openStdin, o.terminal, o.detach
	exec.Command, exec.User, exec.Workdir, exec.Env = o.Command, user, o.WorkingDir, *opts.NewListOptsRef(&env, nil)
	err = clicontainer.RunExec(ctx, a.cliForTerminal(), id, exec)
	if status, isExit := errors.AsType[cli.StatusError](err); isExit && status.StatusCode > 0 {
		return status.StatusCode, nil
	}
	return 0, err
}
