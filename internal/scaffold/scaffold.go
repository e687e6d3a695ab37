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

// Project is what the files say.
type Project struct {
	Project string
	// Version is empty if another file gives it.
	Version string
	Agent   Agent
	// HasImage is set if there is a Dockerfile, or is about to be one.
	HasImage bool
	// OwnDockerfile is set if it is the user's, of whose programs nothing is known.
	OwnDockerfile bool
}

// Write creates one of the files in dir, and reports false if something is already there.
func Write(dir, name string, project Project) (bool, error) {
	var content bytes.Buffer
	if err := template.Must(template.ParseFS(templates, "templates/"+name+".tmpl")).Execute(&content, project); err != nil {
		return false, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = content.WriteTo(file)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would be taken for the user's own by the next try.
		return false, errors.Join(err, os.Remove(file.Name()))
	}
	return true, nil
}
