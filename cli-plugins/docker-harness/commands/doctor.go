package commands

import (
	"context"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/actions"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type doctorOptions struct {
	consent

	format      output.Options
	contexts    contexts
	buildImages bool
	fix         bool
	noProbe     bool
	strict      bool
}

type checkRow struct {
	inContext
	doctor.Result
}

func newDoctorCommand(a *app) *cobra.Command {
	var options doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor [OPTIONS]",
		Short: "Check your setup for problems, and show how to fix them",
		Long: "Check your setup for problems, and show how to fix them.\n\n" +
			"With --fix, the command first shows the fixes that lose no work, asks for confirmation, and applies them.\n" +
			"If there is no terminal and you do not give -f, it only shows them.",
		Example: `
			docker harness doctor --build-images
			docker harness doctor --fix
			docker harness doctor --strict --contexts build-1,build-2 --format json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd.Context(), a, options) },
	}
	addFormatFlag[checkRow](cmd, &options.format)
	a.addContextsFlag(cmd, &options.contexts)
	flags := cmd.Flags()
	flags.BoolVar(&options.buildImages, "build-images", false,
		"Build the project's images first, and remove the superseded ones")
	flags.BoolVar(&options.fix, "fix", false,
		"First prune, meet the disk budgets, build missing and stale images, and apply the limits and the allowlist")
	flags.BoolVarP(&options.force, "force", "f", false, "With --fix, do not ask for confirmation")
	flags.BoolVar(&options.dryRun, "dry-run", false, "With --fix, show the fixes, and change nothing")
	flags.BoolVar(&options.noProbe, "no-probe", false,
		"Skip the checks that start a container or contact a host other than the engine")
	flags.BoolVar(&options.strict, "strict", false,
		"Exit with code 1 if there is a warning, and not only if a check fails")
	return cmd
}

// sites fails at once only for a cluster. What is wrong with an engine is itself the result of a check.
func (o doctorOptions) sites(a *app, p *project.Project) ([]*site, error) {
	if p == nil || p.Cluster == nil || len(o.contexts) > 0 && a.global.Cluster == "" {
		return a.sites(o.contexts), nil
	}
	if o.fix || o.buildImages {
		a.command += map[bool]string{true: " --fix", false: " --build-images"}[o.fix]
		return nil, a.requireEngine(p)
	}
	sites := a.sitesOf(p, o.contexts)
	return sites, sites[0].err
}

func runDoctor(ctx context.Context, a *app, options doctorOptions) error {
	if err := options.validate(); err != nil {
		return err
	}
	p, configErr := a.loadProject()
	sites, err := options.sites(a, p)
	if err != nil {
		return err
	}
	var buildErrs map[*site]error
	if options.fix && configErr != nil {
		a.notef("Nothing can be fixed until the configuration can be read.")
	} else if options.fix {
		buildErrs = a.fix(ctx, p, sites, options)
	}
	var buildFailed bool
	var streams []iter.Seq[checkRow]
	for _, s := range sites {
		if configErr != nil || s.err != nil {
			streams = append(streams, startChecks(s, checksWithoutClient(ctx, p, configErr, s, options.noProbe)))
			continue
		}
		c, checkOptions := a.clientOf(p, s.backend), harness.DoctorOptions{NoProbe: options.noProbe, BuildErr: buildErrs[s]}
		// Engines build in turn, because they would share one progress display.
		if options.buildImages && s.ping(ctx) == nil {
			checkOptions.BuildErr = a.buildAll(ctx, p, c)
			buildFailed = buildFailed || checkOptions.BuildErr != nil
		}
		streams = append(streams, startChecks(s, c.Doctor(ctx, checkOptions)))
	}
	checks := func(yield func(checkRow) bool) {
		for _, stream := range streams {
			stream(yield)
		}
	}
	var rows []checkRow
	if options.format.IsDefaultTable() {
		rows = a.showChecks(checks)
	} else {
		rows = slices.Collect(checks)
		if err := (output.Table[checkRow]{}).Print(a.Out(), options.format, rows); err != nil {
			return err
		}
	}
	if !options.fix {
		a.mentionFix(rows)
	}
	if actions.Running() {
		a.annotate(options.format, rows)
	}
	if buildFailed || slices.ContainsFunc(rows, options.isFailure) {
		return errReported
	}
	return nil
}

func (o doctorOptions) validate() error {
	switch {
	case o.fix && o.buildImages:
		return badUsage("give either --fix, which builds the missing and stale images, or --build-images, which builds all")
	case !o.fix && (o.force || o.dryRun):
		return badUsage("--force and --dry-run can be used only with --fix")
	}
	return nil
}

func (o doctorOptions) isFailure(r checkRow) bool {
	return r.Status == doctor.Fail || o.strict && r.Status == doctor.Warn
}

// checksWithoutClient runs the checks that are possible when the project cannot be read or the engine's settings are wrong.
func checksWithoutClient(
	ctx context.Context, p *project.Project, configErr error, s *site, noProbe bool,
) iter.Seq[doctor.Result] {
	var options doctor.Options
	if configErr == nil {
		options = p.DoctorOptions()
	}
	options.ConfigErr, options.ClientErr, options.NoProbe = configErr, s.err, noProbe
	return doctor.Run(ctx, s.api, options)
}

// buildAll lists every image by name, because a build with no names leaves out the proxy's image.
func (a *app) buildAll(ctx context.Context, p *project.Project, c *harness.Client) error {
	var options harness.BuildOptions
	for _, spec := range p.ImageProject().Images {
		options.Names = append(options.Names, spec.Name)
	}
	if len(options.Names) == 0 {
		a.notef("Note: nothing was built, because %v", images.ErrNoImages)
		return nil
	}
	_, err := c.Build(ctx, options)
	return err
}

// startChecks starts the checks in the background, so that one engine is checked while the results of another are shown.
func startChecks(s *site, checks iter.Seq[doctor.Result]) iter.Seq[checkRow] {
	results := make(chan doctor.Result)
	go func() {
		defer close(results)
		for result := range checks {
			results <- result
		}
	}()
	return func(yield func(checkRow) bool) {
		for result := range results {
			if actions.Running() {
				result.Detail = actions.EscapeOldCommands(result.Detail)
			}
			yield(checkRow{inContext{s.context}, result})
		}
	}
}
