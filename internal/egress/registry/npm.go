package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/config"
)

var (
	// registrySetting matches a line of an .npmrc, and of npm's own list, in which overridden settings are comments.
	registrySetting = lazy.Regexp(`(?m)^[ \t]*((?:@[\w.~-]+:)?registry)[ \t]*=[ \t]*["']?([^\s"']*)`)
	npmVariable     = lazy.Regexp(`\$\{(\w+)\??\}`)
)

func askNpm(ctx context.Context, place Place, project Project, answer *Answer) error {
	npmrc, err := registriesOfProject(project, answer)
	if err != nil {
		return err
	}
	// The list as JSON leaves out each registry whose URL has a password.
	output, err := place.run(ctx, command{
		args: []string{
			"npm", "config", "list", "--long", "--no-json", "--no-color", "--no-workspaces",
			"--offline", "--no-update-notifier", "--cache=cache", "--logs-dir=logs",
		},
		files: map[string]string{"package.json": "{}", ".npmrc": npmrc},
	})
	if err != nil {
		return err
	}
	settings := registrySetting().FindAllStringSubmatch(output, -1)
	if len(settings) == 0 {
		return errors.New("its answer names no registry")
	}
	for _, setting := range settings {
		if name, address := setting[1], setting[2]; address != leftOut {
			answer.add(name, address)
		}
	}
	return nil
}

// leftOut replaces a registry of the project that cannot be allowed, so that npm does not fall back to another one.
const leftOut = "http://left-out.invalid/"

// registriesOfProject returns the project's .npmrc with nothing but the hosts of its registries.
// npm would put any of this machine's variables into them, so only those that sandboxes get are filled in, and here.
func registriesOfProject(project Project, answer *Answer) (string, error) {
	content, err := readNpmrc(project)
	var npmrc strings.Builder
	for _, setting := range registrySetting().FindAllStringSubmatch(content, -1) {
		name, address := setting[1], npmVariable().ReplaceAllStringFunc(setting[2], func(reference string) string {
			if value, isPassed := project.Variables[strings.Trim(reference, "${?}")]; isPassed {
				return value
			}
			return reference
		})
		if rule, err := ruleFor(address); err != nil {
			answer.notef("%s in the project's .npmrc is left out, because %v.", name, err)
			address = leftOut
		} else {
			address = urlOf(rule)
		}
		fmt.Fprintf(&npmrc, "%s=%s\n", name, address)
	}
	return npmrc.String(), err
}

// readNpmrc reads the nearest .npmrc between the directory and the project's root.
func readNpmrc(project Project) (string, error) {
	for dir := project.Dir; isInside(project.Root, dir); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, ".npmrc")
		switch info, err := os.Stat(path); {
		case errors.Is(err, fs.ErrNotExist) && dir == project.Root:
			return "", nil
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err == nil && !info.Mode().IsRegular():
			return "", fmt.Errorf("%s is not an ordinary file", path)
		}
		content, err := config.ReadText(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		return string(content), nil
	}
	return "", nil
}
