// Package devcontainer turns a project's dev container (https://containers.dev) into settings for harness.yaml.
package devcontainer

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/distribution/reference"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/ui/scaffold"
)

// Result contains the settings of a dev container that harness.yaml can express, and lists those that it cannot.
type Result struct {
	scaffold.Environment

	// Unusable says why the dev container gives no image. If it is set, nothing else is.
	Unusable string
	// Notes explain the settings that had to be changed, or that the user should check.
	Notes   []string
	LeftOut []Omission
}

// reader is the state of one call of Read.
type reader struct {
	Result

	// root is the directory of harness.yaml.
	root string
	// dir is the directory of devcontainer.json.
	dir string
	// workspace is the directory that an editor opens.
	workspace string
}

// Read reads a path that Find or Locate gave, for a harness.yaml in root. It reads no environment variable.
func Read(root, path string) (Result, error) {
	r := &reader{root: root, dir: filepath.Dir(path), workspace: workspaceOf(path)}
	name := r.relative(path)
	if filepath.Base(path) == "Dockerfile" {
		r.Build = &scaffold.Build{Context: r.relative(r.dir), Dockerfile: name}
		r.notef("The build context is %s. If the Dockerfile copies files from outside it, change images.agent.context.",
			r.Build.Context)
		return r.Result, nil
	}
	content, err := config.ReadText(path)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", text.EscapeLine(name), err)
	}
	return r.read(&document{name: text.EscapeLine(name), content: content})
}

func (r *reader) read(doc *document) (Result, error) {
	root, err := doc.parse()
	if err != nil {
		return Result{}, err
	}
	top := root.object()
	if !top["dockerComposeFile"].empty() {
		return Result{Unusable: "it starts a set of services with Docker Compose, and a sandbox is one container. " +
			"To use one service's Dockerfile, name it as images.agent.dockerfile in harness.yaml"}, nil
	}
	r.readBuild(top)
	if r.Build == nil {
		r.readImage(top.take("image"))
	}
	r.readUser(top)
	r.leaveOutRest(top)
	slices.SortStableFunc(r.LeftOut, byKey)
	switch {
	case doc.err != nil:
		return Result{}, doc.err
	case r.Build == nil && r.Image == "":
		return Result{Unusable: "it has neither build.dockerfile nor image"}, nil
	}
	return r.Result, nil
}

func (r *reader) readImage(v value) {
	if v.empty() {
		return
	}
	r.Image = r.expandRequired(v, v.text())
	if _, err := reference.ParseAnyReference(r.Image); err != nil {
		v.failf("this is not the name of an image, such as debian:12")
	}
}

func (r *reader) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
