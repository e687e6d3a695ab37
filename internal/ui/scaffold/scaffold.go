// Package scaffold writes a project's first harness.yaml and Dockerfile.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"text/template"
)

//go:embed templates
var templates embed.FS

// HostUser is the value of sandboxes.user that stands for whoever runs the command.
const HostUser = "host"

// Project is what the files say.
type Project struct {
	Environment

	Project string
	// Version is empty if another file gives it.
	Version string
	Agent   Agent
	// OwnDockerfile is set if it is the user's, of whose programs nothing is known.
	OwnDockerfile bool
	// Source is the dev container that Environment was copied from, if there is one.
	Source string
}

// Environment is what sandboxes run in. At most one of Build and Image is set.
type Environment struct {
	Build *Build
	// Image is the reference of an image that the project does not build.
	Image string
	// User is empty for the image's own user.
	User string
}

// Build holds the keys of images.agent. Its paths are relative to harness.yaml.
type Build struct {
	Context, Dockerfile, Target, Network string
	Args, Contexts                       map[string]string
	Secrets, SSH, ExtraHosts             []string
}

// Render returns the content of one of the files.
func Render(name string, project Project) ([]byte, error) {
	var content bytes.Buffer
	err := template.Must(template.ParseFS(templates, "templates/"+name+".tmpl")).Execute(&content, project)
	return content.Bytes(), err
}

// Write creates one of the files in dir, and reports false if something is already there.
func Write(dir, name string, project Project) (bool, error) {
	content, err := Render(name, project)
	if err != nil {
		return false, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would be taken for the user's own by the next try.
		return false, errors.Join(err, os.Remove(file.Name()))
	}
	return true, nil
}
