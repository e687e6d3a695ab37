package commands

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/command"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
)

// app is what every command shares: Docker's CLI, and the global flags.
type app struct {
	command.Cli

	// signals ends when this process gets a signal. A command's context also ends when docker hangs up.
	signals context.Context

	dir      string
	project  *string
	version  *string
	registry *string
}

func (a *app) config() (*config.Config, error) {
	cfg, err := config.Load(config.Options{
		Dir:      a.dir,
		Project:  override(a.project, "--project", "HARNESS_PROJECT"),
		Version:  override(a.version, "--image-version", "HARNESS_VERSION"),
		Registry: override(a.registry, "--registry", "HARNESS_REGISTRY"),
	})
	return cfg, cannotStart(err)
}

// reload is config for a command that runs for long, during which the checkout may change.
func (a *app) reload(first *config.Config) (*config.Config, error) {
	now, err := a.config()
	switch {
	case err != nil:
		return nil, err
	case first.File != "" && now.File != first.File:
		// Without its file a project has the defaults, which protect nothing.
		return nil, fmt.Errorf("%s is gone", first.File)
	case now.Project != first.Project:
		return nil, fmt.Errorf("the project is now %s, not %s: start this command again", now.Project, first.Project)
	}
	return now, nil
}

func override(flag *string, flagName, variable string) config.Override {
	if flag != nil {
		return config.Override{Value: *flag, Source: flagName}
	}
	if value := os.Getenv(variable); value != "" {
		return config.Override{Value: value, Source: variable}
	}
	return config.Override{}
}

// open is the start of most commands.
func (a *app) open() (*config.Config, client.APIClient, error) {
	cfg, err := a.config()
	if err != nil {
		return nil, nil, err
	}
	api, err := a.connect()
	return cfg, api, err
}

// path resolves a path on the command line, which -C moves too.
func (a *app) path(typed string) string {
	if typed == "" || filepath.IsAbs(typed) {
		return typed
	}
	absolute, _ := filepath.Abs(filepath.Join(a.dir, typed))
	return absolute
}

// workdir is the directory on this machine that the command is run for.
func (a *app) workdir() string {
	return text.Line(a.path("."))
}
