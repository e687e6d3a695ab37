package engine

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestScriptGetsItsInputAndReturnsItsOutput(t *testing.T) {
	api := dockertest.New()
	id := api.AddContainer(dockertest.Container{})
	api.OnExec(func(exec dockertest.Exec) int {
		_, _ = io.Copy(exec.Stdout, exec.Stdin)
		fmt.Fprintf(exec.Stderr, "%s %q", exec.User, exec.Cmd)
		return 3
	})
	var stdout, stderr strings.Builder
	code, err := Script{
		Text: "cat", Args: []string{"a b"}, User: "agent", Stdin: strings.NewReader("input"), Stdout: &stdout, Stderr: &stderr,
	}.Run(t.Context(), api, id)
	assert.NilError(t, err)
	assert.Equal(t, code, 3)
	assert.Equal(t, stdout.String(), "input")
	assert.Equal(t, stderr.String(), `agent ["sh" "-c" "cat" "sh" "a b"]`)
}

func TestScriptOutput(t *testing.T) {
	api := dockertest.New()
	id := api.AddContainer(dockertest.Container{})
	run := func(printed string, code int) (string, error) {
		api.OnExec(func(exec dockertest.Exec) int {
			fmt.Fprint(exec.Stdout, printed)
			return code
		})
		return Script{}.Output(t.Context(), api, id)
	}
	out, err := run("hello", 0)
	assert.NilError(t, err)
	assert.Equal(t, out, "hello")
	assert.ErrorIs(t, errorOf(run("", 127)), ErrNoShell)
	assert.ErrorContains(t, errorOf(run("oops\n", 2)), "exited with code 2: oops")
	assert.ErrorContains(t, errorOf(run(strings.Repeat("x", 32<<20+1), 0)), "32 MiB")
	api.Exit(id, 0)
	assert.ErrorType(t, errorOf(run("", 0)), errdefs.IsConflict)
}

func TestScriptThatHangsEndsAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		api.OnExec(func(dockertest.Exec) int {
			<-t.Context().Done()
			return 0
		})
		_, err := Script{}.Output(t.Context(), api, api.AddContainer(dockertest.Container{}))
		assert.ErrorIs(t, err, TimeoutError{After: defaultTimeout})
	})
}

func TestExecsCountsOnlyRunningCommands(t *testing.T) {
	api := dockertest.New()
	id := api.AddContainer(dockertest.Container{Config: container.Config{
		Healthcheck: &container.HealthConfig{Test: []string{"CMD-SHELL", "test -f /ready"}},
	}})
	shell := api.AddExec(id, "bash")
	api.AddExec(id, "/bin/sh", "-c", "test -f /ready")
	_, err := api.ExecCreate(t.Context(), id, client.ExecCreateOptions{Cmd: []string{"never-started"}})
	assert.NilError(t, err)
	details := api.Container(id)
	details.ExecIDs = append(details.ExecIDs, "forgotten")

	execs, err := Execs(t.Context(), api, &details)
	assert.NilError(t, err)
	assert.Equal(t, len(execs), 1)
	assert.Equal(t, execs[0].ID, shell)

	api.Fail("Dialer", io.ErrClosedPipe)
	execs, err = Execs(t.Context(), api, &details)
	assert.NilError(t, err)
	assert.Equal(t, len(execs), 2, "an exec whose command cannot be read must count")

	api.Fail("ExecInspect", io.ErrClosedPipe)
	assert.ErrorIs(t, errorOf(Execs(t.Context(), api, &details)), io.ErrClosedPipe)
}
