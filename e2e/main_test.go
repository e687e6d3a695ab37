// Package e2e tests the built plugin, through the real docker, against a real engine.
package e2e

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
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

// helperPrograms are servers that the test binary runs instead of the tests when HARNESS_TEST_PROGRAM names one. A test
// uses this to start a server in an engine's network namespace.
var helperPrograms = map[string]func() error{}

func TestMain(m *testing.M) {
	if program := helperPrograms[os.Getenv("HARNESS_TEST_PROGRAM")]; program != nil {
		log.Fatal(program())
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if out, err := runOutsideTests("docker", "image", "inspect", base); err != nil {
		return fmt.Errorf("these tests need an engine that has %s, which \"make test\" loads: %w: %s", base, err, out)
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
	undoNohup()
	if m.Run() != 0 {
		return fmt.Errorf("FAIL on %s", os.Getenv("DOCKER_HOST"))
	}
	return nil
}

// undoNohup lets the tests hang up on the commands that they start. Under nohup those commands would inherit an ignored
// SIGHUP. A signal that this process catches has its usual effect in them.
func undoNohup() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// intFromEnv reads a number from an environment variable, such as a size that is raised for a longer run.
func intFromEnv(t testing.TB, name string, fallback int) int {
	if os.Getenv(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(os.Getenv(name))
	assert.NilError(t, err)
	return n
}
