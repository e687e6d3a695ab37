// Package setup is the init command. It decides which first files a project needs, writes them, and says what to do next.
package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

const firstVersion = "0.1.0"

// ErrWriteFailed matches the error of a file that could not be written.
var ErrWriteFailed = errors.New("a file could not be written")

// Options say which project to set up, and how.
type Options struct {
	Project project.Options
	// Agent is zero if the user named none.
	Agent scaffold.Agent
	// Devcontainer is the path of a devcontainer.json, or of its directory. If it is empty, Run looks for one.
	Devcontainer   string
	NoDevcontainer bool

	// Wrote receives the path of each file that Run has created.
	Wrote func(path string)
	// Say receives each line of explanation or advice.
	Say func(line string)
}

// setup is the state of one call of Run.
type setup struct {
	Options

	project *project.Project
	files   scaffold.Project
	// wroteDockerfile means that the image is known to start the agent in /workspace.
	wroteDockerfile bool
}

// Run writes harness.yaml, and a Dockerfile for the agent if the project needs one. It never overwrites a file.
func Run(ctx context.Context, options Options) (err error) {
	s := &setup{Options: options}
	if s.project, err = project.Load(options.Project); err != nil {
		return err
	}
	if err := s.chooseSettings(); err != nil {
		return err
	}
	if s.project.File == "" && s.hasAgent() && s.project.Cluster == nil {
		s.chooseNetwork(ctx)
	}
	// After an interruption the allowlist may lack hosts, and the next init would not write it again.
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.project.File != "" {
		s.sayExists(s.project.File)
	} else if _, err := s.write(config.FileNames[0]); err != nil {
		return err
	}
	if s.project, err = project.Load(options.Project); err != nil {
		return err
	}

	image := imageSourceOf(s.project)
	if s.hasAgent() {
		// A Dockerfile that harness.yaml does not use would only mislead.
		if image == (imageSource{}) || image.dockerfile == s.dockerfile() {
			if err := s.writeDockerfile(); err != nil {
				return err
			}
			image.dockerfile = s.dockerfile()
		}
		s.adviseOnAgent(image)
	}
	s.showNextSteps(image)
	return nil
}

func (s *setup) hasAgent() bool { return s.Agent.Name != "" }

func (s *setup) dockerfile() string { return filepath.Join(s.project.Root, "Dockerfile") }

// chooseSettings decides what goes into the templates.
func (s *setup) chooseSettings() error {
	s.files = scaffold.Project{Project: s.project.Project, Agent: s.Agent}
	if s.project.Cluster != nil {
		s.files.Cluster = s.project.Cluster.Context
	}
	switch {
	case s.project.Source("version") == config.SourceDefault:
		s.files.Version = firstVersion
	case s.Project.ImageVersion != "":
		s.files.Version = s.project.Version
	}
	_, err := os.Lstat(s.dockerfile())
	s.files.OwnDockerfile = err == nil

	if err := s.useDevcontainer(); err != nil {
		return err
	}
	if s.files.Source == "" && (s.files.OwnDockerfile || s.hasAgent()) {
		s.files.Build = &scaffold.Build{Context: "."}
		if !s.files.OwnDockerfile {
			s.files.User = scaffold.HostUser
		}
	}
	return nil
}

func (s *setup) writeDockerfile() (err error) {
	if s.wroteDockerfile, err = s.write("Dockerfile"); err != nil {
		return err
	}
	if !s.files.OwnDockerfile && s.project.Source("sandboxes.user") == config.SourceDefault {
		s.sayf("To make the files that a sandbox creates in a mounted checkout belong to you, "+
			"set sandboxes.user to host in %s",
			filepath.Base(s.project.File))
	}
	return nil
}

// write creates a file in the project's root from the template with the same name, unless the file exists.
func (s *setup) write(name string) (written bool, err error) {
	path := filepath.Join(s.project.Root, name)
	written, err = scaffold.Write(s.project.Root, name, s.files)
	switch {
	case written:
		s.Wrote(path)
	case err == nil:
		s.sayExists(path)
	}
	return written, failure.WithKind(ErrWriteFailed, err)
}

func (s *setup) sayExists(path string) { s.sayf("%s already exists, and was not changed", path) }

func (s *setup) sayf(format string, args ...any) { s.Say(fmt.Sprintf(format, args...)) }
