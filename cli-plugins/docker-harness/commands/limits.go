package commands

import (
	"errors"
	"maps"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/limits"
)

func newLimitsCommand(a *app) *cobra.Command {
	return group("limits", "Limit the CPU, memory, processes and disk space of sandboxes", `
		docker harness limits set --default --cpus 2 --memory 4g
		docker harness limits ls`,
		newLimitsSetCommand(a),
		newLimitsUnsetCommand(a),
		newLimitsApplyCommand(a),
		newLimitsListCommand(a),
	)
}

func newLimitsApplyCommand(a *app) *cobra.Command {
	var options harness.ApplyLimitsOptions
	cmd := &cobra.Command{
		Use:   "apply [OPTIONS]",
		Short: "Apply the project's limits to the sandboxes that exist",
		Long: "Apply the project's limits to each sandbox that has no limit or a higher one.\n\n" +
			"A limit that you set for one particular sandbox is not changed.",
		Example: `
			docker harness limits apply`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.open()
			if err != nil {
				return err
			}
			defaults, outcomes, err := c.ApplyLimits(cmd.Context(), options)
			a.notes(defaults.Notes)
			switch {
			case err != nil:
			case defaults.CheckEnforced(defaults.Caps) != nil:
				a.warn(defaults.CheckEnforced(defaults.Caps))
			case len(defaults.Caps) == 0:
				a.notef("The project has no limits. " +
					"To set some, run: docker harness limits set --default --cpus 2 --memory 4g")
			case len(outcomes) == 0:
				a.notef("Every sandbox is within the project's limits (%s), or has limits of its own.", defaults.Caps)
			}
			return a.printLimitOutcomes(outcomes, err)
		},
	}
	addLimitForceFlag(cmd, &options.Force)
	return cmd
}

func addLimitForceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVarP(force, "force", "f", false,
		"Set a memory limit even if a sandbox uses more than that now. This may kill the sandbox")
}

// printLimitOutcomes prints the limits that were read back from each sandbox.
func (a *app) printLimitOutcomes(outcomes []limits.Outcome, err error) error {
	if _, tooLarge := errors.AsType[limits.TooLargeError](err); tooLarge {
		return withCode(exitUsage, err)
	}
	if err != nil && len(outcomes) == 0 {
		return cannotStart(err)
	}
	for _, o := range outcomes {
		if o.Err == nil || o.After != nil && !maps.Equal(o.Before, o.After) {
			a.printf("%s: %s", o.Name, o.After)
		}
		for _, note := range o.Notes {
			a.notef("%s: %s", o.Name, note)
		}
		if o.Err != nil {
			a.notef("%s: %s", o.Name, text.ErrorOnOneLine(o.Err))
			err = errReported
		}
	}
	return err
}
