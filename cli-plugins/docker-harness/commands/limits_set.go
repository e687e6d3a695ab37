package commands

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/limits"
)

type limitsChangeOptions struct {
	harness.DefaultLimitsOptions

	asDefault bool
}

func newLimitsSetCommand(a *app) *cobra.Command {
	options := limitsChangeOptions{}
	options.Caps = limits.Caps{}
	cmd := &cobra.Command{
		Use:   "set [OPTIONS] [SANDBOX...]",
		Short: "Set limits for sandboxes, or for the whole project on this engine",
		Example: `
			docker harness limits set --default --cpus 2 --memory 4g --pids 2048
			docker harness limits set --memory 8g --disk 20g coder-1`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(options.Caps) == 0 {
				return badUsage("give at least one of --cpus, --memory, --pids and --disk")
			}
			return runLimitsChange(cmd.Context(), a, options, args)
		},
	}
	a.acceptSandboxesOrDefault(cmd, &options)
	addLimitFlags(cmd.Flags(), options.Caps)
	addLimitForceFlag(cmd, &options.Force)
	return cmd
}

func newLimitsUnsetCommand(a *app) *cobra.Command {
	options := limitsChangeOptions{}
	options.Caps = limits.Caps{}
	selected := map[limits.Resource]*bool{}
	cmd := &cobra.Command{
		Use:   "unset [OPTIONS] [SANDBOX...]",
		Short: "Remove limits from sandboxes, or from the project",
		Long: "Remove limits from sandboxes, as far as the engine allows that.\n\n" +
			"If you give none of --cpus, --memory, --pids and --disk, all four limits are removed.",
		Example: `
			docker harness limits unset --pids coder-1
			docker harness limits unset --default`,
		RunE: func(cmd *cobra.Command, args []string) error {
			all := !*selected[limits.CPUs] && !*selected[limits.Memory] && !*selected[limits.PIDs] && !*selected[limits.Disk]
			for r, given := range selected {
				if all || *given {
					options.Caps[r] = 0
				}
			}
			return runLimitsChange(cmd.Context(), a, options, args)
		},
	}
	a.acceptSandboxesOrDefault(cmd, &options)
	for _, r := range limits.Resources() {
		selected[r] = cmd.Flags().Bool(string(r), false, "Remove the "+string(r)+" limit")
	}
	return cmd
}

func (a *app) acceptSandboxesOrDefault(cmd *cobra.Command, options *limitsChangeOptions) {
	cmd.Flags().BoolVar(&options.asDefault, "default", false,
		"Change the project's limits on this engine, and apply them to its sandboxes")
	cmd.Flags().BoolVar(&options.NewOnly, "new-only", false,
		"With --default, do not change the sandboxes that already exist")
	cmd.ValidArgsFunction = a.completeSandboxes
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if options.NewOnly && !options.asDefault {
			return errors.New("--new-only can be used only with --default")
		}
		return requireNamesOrFlag(cmd, args, "--default", options.asDefault)
	}
}

func runLimitsChange(ctx context.Context, a *app, options limitsChangeOptions, names []string) error {
	p, b, err := a.openBackend()
	if err != nil {
		return err
	}
	c := a.clientOf(p, b)
	if !options.asDefault {
		return a.printLimitOutcomes(c.SetLimits(ctx, names, options.Change))
	}
	defaults, outcomes, err := c.SetDefaultLimits(ctx, options.DefaultLimitsOptions)
	if err == nil || len(outcomes) > 0 {
		a.printf("Limits of project %s: %s", p.Project, defaults.Caps)
		a.notes(defaults.Notes)
		a.warn(defaults.CheckEnforced(defaults.Caps))
		for _, r := range limits.Resources() {
			value, given := options.Caps[r]
			if given && value == 0 && defaults.Caps[r] != 0 {
				a.notef("Note: the %s limit in %s still applies", r, p.Source("limits."+string(r)))
			}
		}
	}
	return a.printLimitOutcomes(outcomes, err)
}
