package commands

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/scaffold"
)

func newInitCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "init [AGENT]",
		Short: "Write a starting harness.yaml, and a Dockerfile for an agent",
		Long: "Write a starting harness.yaml and, where there is none, a Dockerfile for AGENT:\n" +
			strings.Join(scaffold.AgentNames(), ", ") + ". Nothing is overwritten.",
		Example: `
			docker harness init claude
			docker harness -C ~/src/shop init`,
		Args:      cli.RequiresMaxArgs(1),
		ValidArgs: scaffold.AgentNames(),
		RunE:      func(_ *cobra.Command, args []string) error { return runInit(a, args) },
	}
}

func runInit(a *app, args []string) error {
	var project scaffold.Project
	if len(args) > 0 {
		var err error
		if project.Agent, err = scaffold.FindAgent(args[0]); err != nil {
			return withCode(exitUsage, err)
		}
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	project.Project = cfg.Project
	switch source := cfg.Source("version"); {
	case source == config.SourceDefault:
		project.Version = "0.1.0"
	case a.version != nil:
		project.Version = cfg.Version
	}
	_, missing := os.Lstat(filepath.Join(cfg.Root, "Dockerfile"))
	project.HasImage, project.OwnDockerfile = missing == nil || len(args) > 0, missing == nil

	if cfg.File != "" {
		a.notef("%s is already there, and stays as it is", cfg.File)
	} else if err := a.scaffold(cfg.Root, config.FileNames[0], project); err != nil {
		return err
	}
	if len(args) > 0 {
		if err := a.scaffold(cfg.Root, "Dockerfile", project); err != nil {
			return err
		}
		agent := project.Agent
		if dockerfile, _ := os.ReadFile(filepath.Join(cfg.Root, "Dockerfile")); !bytes.Contains(dockerfile, []byte(agent.Package)) {
			a.notef("If it does not install %s yet, add: RUN npm install --global %s", agent.Name, agent.Package)
		}
		if cfg.File != "" && !slices.Contains(cfg.Sandboxes.Env, agent.KeyVariable) {
			a.notef("To pass its key in, add %s to sandboxes.env in %s", agent.KeyVariable, filepath.Base(cfg.File))
		}
		if os.Getenv(agent.KeyVariable) == "" {
			a.notef("%s is not set here. Export it, or sign in to %s inside each sandbox.", agent.KeyVariable, agent.Name)
		}
	}
	if project.HasImage || len(cfg.Images) > 0 {
		a.notef("Next: docker harness doctor --build-images")
	} else {
		a.notef("There is no Dockerfile yet. For one, name an agent (%s): docker harness init claude", strings.Join(scaffold.AgentNames(), ", "))
	}
	return nil
}

func (a *app) scaffold(dir, name string, project scaffold.Project) error {
	written, err := scaffold.Write(dir, name, project)
	switch {
	case written:
		a.printf("Wrote %s", filepath.Join(dir, name))
	case err == nil:
		a.notef("%s is already there, and stays as it is", filepath.Join(dir, name))
	}
	return err
}
