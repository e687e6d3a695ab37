package commands

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

type initOptions struct {
	devcontainer   string
	noDevcontainer bool
}

func newInitCommand(a *app) *cobra.Command {
	var options initOptions
	cmd := &cobra.Command{
		Use:   "init [OPTIONS] [AGENT]",
		Short: "Write a starting harness.yaml, and a Dockerfile for an agent",
		Long: "Write a starting harness.yaml for the project's Dockerfile, or else for its dev container.\n" +
			"Where there is neither, also write a Dockerfile for AGENT: " + strings.Join(scaffold.AgentNames(), ", ") + ".\n" +
			"Nothing is overwritten.",
		Example: `
			docker harness init claude
			docker harness -C ~/src/shop init
			docker harness init --devcontainer .devcontainer/python`,
		Args:      cli.RequiresMaxArgs(1),
		ValidArgs: scaffold.AgentNames(),
		RunE:      func(_ *cobra.Command, args []string) error { return runInit(a, options, args) },
	}
	flags := cmd.Flags()
	flags.Var(valueFlag(&options.devcontainer, "path", nonEmpty), "devcontainer", "Use this devcontainer.json, or the one in this directory")
	flags.BoolVar(&options.noDevcontainer, "no-devcontainer", false, "Ignore the project's dev containers")
	cmd.MarkFlagsMutuallyExclusive("devcontainer", "no-devcontainer")
	return cmd
}

func runInit(a *app, options initOptions, args []string) error {
	var files scaffold.Project
	if len(args) > 0 {
		var err error
		if files.Agent, err = scaffold.FindAgent(args[0]); err != nil {
			return withCode(exitUsage, err)
		}
	}
	cfg, err := a.loadProject()
	if err != nil {
		return err
	}
	files.Project = cfg.Project
	switch source := cfg.Source("version"); {
	case source == config.SourceDefault:
		files.Version = "0.1.0"
	case a.global.ImageVersion != "":
		files.Version = cfg.Version
	}
	dockerfile := filepath.Join(cfg.Root, "Dockerfile")
	_, missing := os.Lstat(dockerfile)
	files.OwnDockerfile = missing == nil

	if err := a.useDevcontainer(cfg, options, &files); err != nil {
		return cannotStart(err)
	}
	if files.Source == "" && (files.OwnDockerfile || len(args) > 0) {
		files.Build = &scaffold.Build{Context: "."}
		if !files.OwnDockerfile {
			files.User = scaffold.HostUser
		}
	}
	if cfg.File != "" {
		a.notef("%s is already there, and stays as it is", cfg.File)
	} else if err := a.scaffold(cfg.Root, config.FileNames[0], files); err != nil {
		return err
	}
	if cfg, err = a.loadProject(); err != nil {
		return err
	}
	// A Dockerfile that harness.yaml does not use would only mislead.
	image := sandboxImageOf(cfg)
	if len(args) > 0 && (image == sandboxImage{} || image.dockerfile == dockerfile) {
		if err := a.scaffold(cfg.Root, "Dockerfile", files); err != nil {
			return err
		}
		image.dockerfile = dockerfile
		if !files.OwnDockerfile && cfg.Source("sandboxes.user") == config.SourceDefault {
			a.notef("So that files in a mounted checkout belong to you, set sandboxes.user to host in %s", filepath.Base(cfg.File))
		}
	}
	if len(args) > 0 {
		a.adviseOnAgent(cfg, image, files.Agent)
	}
	a.showNextSteps(cfg, image, files.Agent)
	return nil
}

func (a *app) scaffold(dir, name string, files scaffold.Project) error {
	written, err := scaffold.Write(dir, name, files)
	switch {
	case written:
		a.printf("Wrote %s", filepath.Join(dir, name))
	case err == nil:
		a.notef("%s is already there, and stays as it is", filepath.Join(dir, name))
	}
	return err
}
