package commands

import (
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/devcontainer"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

const withoutDevcontainer = "Nothing was written. To start without the dev container, add --no-devcontainer."

// useDevcontainer copies the settings of the project's dev container, if one is to be used, and says what became of them.
func (a *app) useDevcontainer(cfg *project.Project, options initOptions, files *scaffold.Project) error {
	path, err := a.chooseDevcontainer(cfg, options, files.OwnDockerfile)
	if path == "" || err != nil {
		return err
	}
	name := fromRoot(cfg, path)
	result, err := devcontainer.Read(cfg.Root, path)
	switch {
	case err != nil:
		return fmt.Errorf("%w\n%s", err, withoutDevcontainer)
	case result.Unusable != "" && options.devcontainer != "":
		return fmt.Errorf("%s cannot be used: %s", text.Line(name), result.Unusable)
	case result.Unusable != "":
		a.notef("%s is not used: %s.", name, result.Unusable)
		return nil
	}
	files.Environment, files.Source, files.OwnDockerfile = result.Environment, name, true
	content, err := scaffold.Render(config.FileNames[0], *files)
	if err == nil {
		err = config.Validate(cfg.Root, content)
	}
	if err != nil {
		return fmt.Errorf("%s has a setting that would not be valid in %s\n%s", text.Line(name), text.Line(err.Error()), withoutDevcontainer)
	}
	a.describeDevcontainer(name, result)
	return nil
}

// chooseDevcontainer returns an empty path if none is to be used.
func (a *app) chooseDevcontainer(cfg *project.Project, options initOptions, hasDockerfile bool) (string, error) {
	switch {
	case options.noDevcontainer:
		return "", nil
	case options.devcontainer != "" && cfg.File != "":
		return "", fmt.Errorf("%s is already there, and is never overwritten: move it away to start again from a dev container", text.Line(cfg.File))
	case options.devcontainer != "":
		return devcontainer.Locate(a.path(options.devcontainer))
	case cfg.File != "":
		return "", nil
	}
	found := devcontainer.Find(cfg.Root)
	others := make([]string, len(found.Others))
	for i, path := range found.Others {
		others[i] = text.Line(fromRoot(cfg, path))
	}
	const toSwitch = "delete harness.yaml and run: docker harness init --devcontainer PATH"
	switch {
	case found.Default == "" && len(others) == 0:
	case hasDockerfile:
		a.notef("The project's Dockerfile is used. To use a dev container in its place, %s", toSwitch)
		return "", nil
	case found.Default == "":
		return "", fmt.Errorf("the project has several dev containers:\n  %s\nChoose one with --devcontainer PATH, or none with --no-devcontainer",
			strings.Join(others, "\n  "))
	case len(others) > 0:
		a.notef("The project also has %s. To use another dev container, %s", strings.Join(others, ", "), toSwitch)
	}
	return found.Default, nil
}

func (a *app) describeDevcontainer(name string, result devcontainer.Result) {
	if build := result.Build; build == nil {
		a.notef("Using %s: sandboxes run the image %s", name, result.Image)
	} else {
		a.notef("Using %s: the image is built from %s, with the context \"%s\"", name, build.Dockerfile, build.Context)
	}
	a.notes(result.Notes)
	if len(result.LeftOut) > 0 {
		a.notef("Left out:")
	}
	for _, omission := range result.LeftOut {
		a.notef("  %s", strings.TrimSuffix(omission.Key+": "+omission.Advice, ": "))
	}
}
