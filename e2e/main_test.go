// Package e2e tests the built plugin, through the real docker, against a real engine.
package e2e

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"gotest.tools/v3/assert"
)

// base is a busybox image, which "hack/engine base" loads.
const base = "harness-test/base:1"

var (
	// repository is the root of the checkout.
	repository string
	// plugin is the binary under test.
	plugin string
)

// roles are programs that the test binary can be, for the tests that need one in another namespace.
var roles = map[string]func() error{}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv("HARNESS_TEST_ROLE")]; role != nil {
		log.Fatal(role())
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if out, err := runOutsideTests("docker", "image", "inspect", base); err != nil {
		return fmt.Errorf("these tests need an engine that has %s, which \"make test\" sees to: %w: %s", base, err, out)
	}
	if repository, err = filepath.Abs(".."); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "harness-e2e")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	plugin = filepath.Join(dir, "docker-harness")
	if out, err := runOutsideTests("go", "build", "-ldflags", "-s -w", "-o", plugin, "../cli-plugins/docker-harness"); err != nil {
		return fmt.Errorf("building the plugin: %w: %s", err, out)
	}
	if m.Run() != 0 {
		return fmt.Errorf("FAIL on %s", os.Getenv("DOCKER_HOST"))
	}
	return nil
}

// setting reads a size that can be raised for a longer run.
func setting(t testing.TB, name string, fallback int) int {
	if os.Getenv(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(os.Getenv(name))
	assert.NilError(t, err)
	return n
}
