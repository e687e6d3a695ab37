package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/docker/cli/cli"
	"github.com/docker/cli/cli-plugins/plugin"
	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/command/completion"
	"github.com/moby/moby/client"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockercli"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/version"
	"github.com/docker-harness/docker-harness/internal/config"
)

// NewRoot returns the plugin's command. Cancelling ctx interrupts it.
func NewRoot(ctx context.Context, dockerCLI command.Cli) *cobra.Command {
	return newRoot(&app{
		Cli: dockerCLI, signals: ctx,
		// plugin.PersistentPreRunE is not set until the plugin runs.
		initialize: func(cmd *cobra.Command, args []string) error { return plugin.PersistentPreRunE(cmd, args) },
		connectTo:  func(name string) (client.APIClient, error) { return dockercli.ConnectContext(dockerCLI, name) },
	})
}

func newRoot(a *app) *cobra.Command {
	root := group(pluginName, "Build images for coding agents, run them in sandboxes, and clean up", `
		docker harness init claude
		docker harness doctor --build-images
		docker harness run -d --count 4 --run attempt
		docker harness work fetch --run attempt
		docker harness prune`)
	addByTask(root, "Set up a project", newInitCommand(a), newDoctorCommand(a), newImagesCommand(a), newConfigCommand(a), newProjectCommand(a))
	addByTask(root, "Run agents", newRunCommand(a), newAttachCommand(a), newExecCommand(a), newShellCommand(a), newLogsCommand(a),
		newWaitCommand(a), newPortCommand(a))
	addByTask(root, "Get their work back", newWorkCommand(a), newCopyCommand(a))
	addByTask(root, "See what is going on", newSandboxesCommand(a), newDashboardCommand(a), newStatsCommand(a), newTopCommand(a))
	addByTask(root, "Restrict sandboxes", newLimitsCommand(a), newNetworkCommand(a), newRefusalsCommand(a), newVerifyCommand(a))
	addByTask(root, "Clean up", newPruneCommand(a), newWatchCommand(a), newDiskUsageCommand(a), newCleanCommand(a), newHistoryCommand(a))
	addByTask(root, "Use it from other programs", newMCPCommand(a), newLabelsCommand(a), newVersionCommand(a))
	root.SetUsageFunc(printUsage)
	root.Version = version.Current().Version
	root.Flags().Bool("version", false, "Print the version")
	root.SetVersionTemplate("docker harness version {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVarP(&a.global.Dir, "directory", "C", ".", "Run as if started in this directory")
	flags.Var(valueFlag(&a.global.Project, "string", config.ParseProject), "project",
		"Name of the project ($HARNESS_PROJECT)")
	flags.Var(valueFlag(&a.global.ImageVersion, "string", config.ParseVersion), "image-version",
		"Version of the project's images ($HARNESS_VERSION)")
	flags.Var(valueFlag(&a.global.Registry, "string", config.ParseRegistry), "registry",
		"Registry and path for images that have no repository setting, such as ghcr.io/acme ($HARNESS_REGISTRY)")
	flags.Var(valueFlag(&a.global.Cluster, "string", config.ParseCluster), "cluster",
		`Run sandboxes as pods in CONTEXT[/NAMESPACE] of the kubeconfig, or "none" for the Docker engine ($HARNESS_CLUSTER)`)
	_ = root.RegisterFlagCompletionFunc("directory", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))

	root.SetFlagErrorFunc(flagError)
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		ctx, err := withEngineTimeout(a.signals)
		if err != nil {
			return cannotStart(err)
		}
		cmd.SetContext(ctx)
		_, a.command, _ = strings.Cut(cmd.CommandPath(), pluginName+" ")
		return cannotStart(a.initialize(cmd, args))
	}
	applyConventions(root)
	return root
}

func withEngineTimeout(ctx context.Context) (context.Context, error) {
	const variable = "HARNESS_ENGINE_TIMEOUT"
	setting := os.Getenv(variable)
	if setting == "" {
		return ctx, nil
	}
	timeout, err := parsePeriod(setting)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return engine.WithTimeout(ctx, timeout), nil
}

// dockerEquivalents maps commands that a Docker user may try to the command that does the job here.
// A suggestion by spelling would mislead: the nearest command to "rm" is "df".
var dockerEquivalents = map[string]string{
	"ps": "harness sandboxes ls", "ls": "harness sandboxes ls", "list": "harness sandboxes ls",
	"inspect": "harness sandboxes inspect", "rm": "harness sandboxes rm", "keep": "harness sandboxes keep",
	"stop": "harness sandboxes stop", "kill": "harness sandboxes stop",
	"build": "harness images build", "push": "harness images build --push",
	"rmi": "harness images prune", "images rm": "harness images prune",
	"fetch": "harness work fetch", "diff": "harness work diff",
	"start": "harness sandboxes start", "update": "harness limits set", "info": "harness doctor",
	"sandboxes logs": "harness logs", "sandboxes exec": "harness exec", "sandboxes attach": "harness attach",
	"sandboxes wait": "harness wait", "sandboxes cp": "harness cp", "sandboxes port": "harness port",
}

// group makes a command that only has subcommands. It refuses an unknown one, for which cobra would exit with code 0.
func group(use, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Example: example,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "help" {
				return nil
			}
			hint := fmt.Sprintf("Run '%s --help' for more information", cmd.CommandPath())
			typed := strings.TrimPrefix(cmd.Name()+" "+args[0], pluginName+" ")
			if meant, ok := dockerEquivalents[typed]; ok {
				hint = fmt.Sprintf("Did you mean 'docker %s'?", meant)
			} else if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				hint = fmt.Sprintf("Did you mean '%s %s'?", cmd.CommandPath(), near[0])
			}
			return fmt.Errorf("unknown command: %s %s\n\n%s", cmd.CommandPath(), args[0], hint)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, _ := cmd.Find(args[min(1, len(args)):])
			return topic.Help()
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// applyConventions gives all commands the same layout of help, and the same exit codes for bad usage and interruptions.
func applyConventions(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		applyConventions(child)
	}
	cmd.DisableFlagsInUseLine = true
	cmd.Example = strings.ReplaceAll(strings.TrimPrefix(cmd.Example, "\n"), "\t", "")
	cmd.Example = "  " + strings.ReplaceAll(cmd.Example, "\n", "\n  ")
	if cmd.Args == nil {
		cmd.Args = cli.NoArgs
	}
	checkArgs, run := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := checkMistypedFlag(args); err != nil {
			return withCode(exitUsage, err)
		}
		return withCode(exitUsage, errors.Join(checkArgs(cmd, args), cmd.ValidateFlagGroups()))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if cmd.Context().Err() != nil && cmd.Annotations[handlesSignals] == "" {
			return cli.StatusError{StatusCode: exitInterrupted}
		}
		return err
	}
	if cmd.Flags().Lookup("format") != nil {
		_ = cmd.RegisterFlagCompletionFunc("format", completion.FromList("table", "json"))
	}
}

// handlesSignals annotates a command that decides by itself what a signal means.
const handlesSignals = "harness.handles-signals"

// flagError keeps a bad value to one line, since the usage would not help with it.
func flagError(cmd *cobra.Command, err error) error {
	if _, invalid := errors.AsType[*pflag.InvalidValueError](err); invalid {
		return err
	}
	return cli.FlagErrorFunc(cmd, err)
}
