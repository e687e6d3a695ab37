package commands

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/output"
)

type doctorOptions struct {
	format      output.Options
	buildImages bool
	noProbe     bool
	strict      bool
}

func newDoctorCommand(a *app) *cobra.Command {
	var options doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor [OPTIONS]",
		Short: "Find what would break a night of agent runs, and how to fix it",
		Example: `
			docker harness doctor --build-images
			docker harness doctor --strict --format json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd.Context(), a, options) },
	}
	addFormatFlag[doctor.Result](cmd, &options.format)
	flags := cmd.Flags()
	flags.BoolVar(&options.buildImages, "build-images", false, "Build the project's images first, and remove those that they supersede")
	flags.BoolVar(&options.noProbe, "no-probe", false, "Start no container, and contact nothing but the engine")
	flags.BoolVar(&options.strict, "strict", false, "Exit 1 on a warning too")
	return cmd
}

func runDoctor(ctx context.Context, a *app, options doctorOptions) error {
	cfg, configErr := a.config()
	api, clientErr := a.connect()
	exam := doctor.Options{ConfigErr: configErr}
	if configErr == nil {
		exam = doctorOptionsOf(cfg)
	}
	exam.ClientErr, exam.NoProbe = clientErr, options.noProbe
	var buildErr error
	if options.buildImages && configErr == nil && clientErr == nil && len(cfg.Images) > 0 && doctor.EngineAnswers(ctx, api) {
		_, buildErr = a.buildAndPrune(ctx, cfg, api, buildOptions{})
		exam.BuildErr = buildErr
	}

	var results []doctor.Result
	if options.format.ForPeople() {
		results = a.showChecks(doctor.Run(ctx, api, exam))
	} else {
		results = slices.Collect(doctor.Run(ctx, api, exam))
		if err := (output.Table[doctor.Result]{}).Print(a.Out(), options.format, results); err != nil {
			return err
		}
	}
	if buildErr != nil || slices.ContainsFunc(results, func(r doctor.Result) bool {
		return r.Status == doctor.Fail || options.strict && r.Status == doctor.Warn
	}) {
		return errReported
	}
	return nil
}

func doctorOptionsOf(cfg *config.Config) doctor.Options {
	return doctor.Options{
		ConfigFile: cfg.File, Root: cfg.Root, Policy: pruneOptionsOf(cfg), Caps: cfg.Limits, Parallel: cfg.Sandboxes.Parallel,
		Env: cfg.Sandboxes.Env, RoleEnv: cfg.Sandboxes.RoleEnv, Probes: cfg.Probes, ProbeImages: cfg.ProbeImages(),
	}
}
