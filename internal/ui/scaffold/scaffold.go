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

// Project is the data that the templates are filled with.
type Project struct {
	Environment

	Project string
	// Version is empty if another file gives it.
	Version string
	Agent   Agent
	// Cluster is written as for the flag --cluster. It is empty on a Docker engine.
	Cluster string
	// OwnDockerfile is set if the user wrote the Dockerfile, so that we do not know which programs it installs.
	OwnDockerfile bool
	// Source is the dev container that Environment was copied from, if there is one.
	Source string
	// Presets and Allow are the allowlist. Without a preset, the project gets none.
	Presets, Allow []string
}

// Environment is what sandboxes run in. At most one of Build and Image is set.
type Environment struct {
	Build *Build
	// Image is the reference of an image that the project does not build.
	Image string
	// User is empty for the image's own user.
	User string
}

// Build contains the keys of images.agent. Its paths are relative to harness.yaml.
type Build struct {
	Context, Dockerfile, Target, Network string
	Args, Contexts                       map[string]string
	Secrets, SSH, ExtraHosts             []string
}

// Render returns the content of the file called name, which is "harness.yaml" or "Dockerfile".
func Render(name string, project Project) ([]byte, error) {
	var content bytes.Buffer
	err := template.Must(template.ParseFS(templates, "templates/"+name+".tmpl")).Execute(&content, project)
	return content.Bytes(), err
}

// Write creates the file called name in dir. If that already exists, Write leaves it alone and returns false.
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
		// The next init would mistake a partly written file for one that the user wrote.
		return false, errors.Join(err, os.Remove(file.Name()))
	}
	return true, nil
}
