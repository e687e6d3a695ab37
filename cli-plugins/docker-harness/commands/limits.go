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
	return group("limits", "Cap the CPU, memory and processes of sandboxes", `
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
		Short: "Lower whatever is uncapped or above the project's caps",
		Long:  "Lower whatever is uncapped or above the project's caps, but not what was set on a sandbox by name.",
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
			case len(defaults.Caps) == 0:
				a.notef("The project has no caps. Set some with: docker harness limits set --default --cpus 2 --memory 4g")
			case len(outcomes) == 0:
				a.notef("Every sandbox is within the project's caps (%s), or was given its own by name.", defaults.Caps)
			}
			return a.printOutcomes(outcomes, err)
		},
	}
	addLimitForceFlag(cmd, &options.Force)
	return cmd
}

func addLimitForceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVarP(force, "force", "f", false, "Set a memory cap even below what a sandbox uses, which may kill it")
}

// printOutcomes prints the caps that were read back from each sandbox.
func (a *app) printOutcomes(outcomes []limits.Outcome, err error) error {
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
			a.notef("%s: %s", o.Name, text.Joined(o.Err))
			err = errReported
		}
	}
	return err
}
