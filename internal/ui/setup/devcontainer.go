package setup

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

// useDevcontainer copies the settings of the project's dev container, if one is to be used, and reports on them.
func (s *setup) useDevcontainer() error {
	path, err := s.chooseDevcontainer()
	if path == "" || err != nil {
		return err
	}
	name := s.fromRoot(path)
	result, err := devcontainer.Read(s.project.Root, path)
	switch {
	case err != nil:
		return fmt.Errorf("%w\n%s", err, withoutDevcontainer)
	case result.Unusable != "" && s.Devcontainer != "":
		return fmt.Errorf("%s cannot be used: %s", text.EscapeLine(name), result.Unusable)
	case result.Unusable != "":
		s.sayf("%s is not used: %s.", name, result.Unusable)
		return nil
	}
	s.files.Environment, s.files.Source, s.files.OwnDockerfile = result.Environment, name, true
	content, err := scaffold.Render(config.FileNames[0], s.files)
	if err == nil {
		err = project.Validate(s.project.Root, content)
	}
	if err != nil {
		return fmt.Errorf("%s has a setting that would not be valid in %s\n%s",
			text.EscapeLine(name), text.EscapeLine(err.Error()), withoutDevcontainer)
	}
	s.describeDevcontainer(name, result)
	return nil
}

// chooseDevcontainer returns an empty path if none is to be used.
func (s *setup) chooseDevcontainer() (string, error) {
	switch {
	case s.NoDevcontainer:
		return "", nil
	case s.Devcontainer != "" && s.project.File != "":
		return "", fmt.Errorf("%s already exists, and is never overwritten. "+
			"To start again from a dev container, move it away first", text.EscapeLine(s.project.File))
	case s.Devcontainer != "":
		return devcontainer.Locate(s.Devcontainer)
	case s.project.File != "":
		return "", nil
	}
	found := devcontainer.Find(s.project.Root)
	others := make([]string, len(found.Others))
	for i, path := range found.Others {
		others[i] = text.EscapeLine(s.fromRoot(path))
	}
	const toSwitch = "delete harness.yaml and run: docker harness init --devcontainer PATH"
	switch {
	case found.Default == "" && len(others) == 0:
	case s.files.OwnDockerfile:
		s.sayf("The project's Dockerfile is used. To use a dev container instead, %s", toSwitch)
		return "", nil
	case found.Default == "":
		return "", fmt.Errorf("the project has several dev containers:\n  %s\n"+
			"Choose one with --devcontainer PATH, or none with --no-devcontainer",
			strings.Join(others, "\n  "))
	case len(others) > 0:
		s.sayf("The project also has %s. To use another dev container, %s", strings.Join(others, ", "), toSwitch)
	}
	return found.Default, nil
}

func (s *setup) describeDevcontainer(name string, result devcontainer.Result) {
	if build := result.Build; build == nil {
		s.sayf("Using %s: sandboxes run the image %s", name, result.Image)
	} else {
		s.sayf("Using %s: the image is built from %s, with the context \"%s\"", name, build.Dockerfile, build.Context)
	}
	for _, note := range result.Notes {
		s.sayf("Note: %s", note)
	}
	if len(result.LeftOut) > 0 {
		s.sayf("These settings were left out:")
	}
	for _, omission := range result.LeftOut {
		s.sayf("  %s", strings.TrimSuffix(omission.Key+": "+omission.Advice, ": "))
	}
}
