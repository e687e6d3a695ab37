package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/project"
)

const razzouFile = "harness/config.json"

// files maps a path to its content.
type files map[string]string

// writeFiles returns a new directory whose name gives the project name "myshop".
func writeFiles(t *testing.T, all files) string {
	t.Helper()
	temp, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	root := filepath.Join(temp, "My Shop!")
	assert.NilError(t, os.Mkdir(root, 0o755))
	for name, content := range all {
		path := filepath.Join(root, name)
		assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		assert.NilError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return root
}

// load goes through the package project, so that the tests use the real parsers.
func load(t *testing.T, options project.Options) (*config.Config, error) {
	t.Helper()
	for _, name := range []string{"HARNESS_PROJECT", "HARNESS_VERSION", "HARNESS_REGISTRY"} {
		t.Setenv(name, "")
	}
	loaded, err := project.Load(options)
	if err != nil {
		return nil, err
	}
	return loaded.Config, nil
}

func mustLoad(t *testing.T, options project.Options) *config.Config {
	t.Helper()
	c, err := load(t, options)
	assert.NilError(t, err)
	return c
}

func mustLoadYAML(t *testing.T, content string) *config.Config {
	t.Helper()
	return mustLoad(t, project.Options{Dir: writeFiles(t, files{"harness.yaml": content})})
}
