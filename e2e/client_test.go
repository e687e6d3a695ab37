package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

// buildOrchestrator compiles the Go example as a module of its own, which can import nothing that is internal.
func (p *project) buildOrchestrator() string {
	p.t.Helper()
	const module = "github.com/docker-harness/docker-harness"
	dir := p.t.TempDir()
	for from, to := range map[string]string{"examples/orchestrator-go/main.go": "main.go", "go.sum": "go.sum", "go.mod": "go.mod"} {
		content, err := os.ReadFile(filepath.Join(repository, from))
		assert.NilError(p.t, err)
		assert.NilError(p.t, os.WriteFile(filepath.Join(dir, to), content, 0o644))
	}
	p.setUp("go", "-C", dir, "mod", "edit", "-module", "example.com/orchestrator",
		"-require", module+"@v0.0.0", "-replace", module+"="+repository)
	p.setUp("go", "-C", dir, "build", "-o", "orchestrator", ".")
	return filepath.Join(dir, "orchestrator")
}

func TestGoExampleAsAModuleOfItsOwn(t *testing.T) {
	p := parallel(t).withBase("limits: {pids: 77, memory: 64m}")
	program := p.buildOrchestrator()
	p.try(program, "true", "echo done").exits(0).says(`"true" exited with code 0; removed`, `"echo done" exited with code 0; removed`)
	p.leftNothing()
	assert.Check(t, is.Len(p.must("history", "-q").lines(), 2))

	p.try(program, "exit 3").exits(0).says("exited with code 3; kept", "its task failed")
	p.must("sandboxes", "ls").says("kept", "its task failed")
	p.must("limits", "ls", "--format", "{{.PIDs}}").says("77")
}

// setEnvOf gives the project's own Docker settings and state directory to a client that runs in the test's process.
func setEnvOf(t *testing.T, p *project) {
	for _, variable := range p.env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func TestTheClientDoesNotKeepLoggingInOverSSH(t *testing.T) {
	p := newProject(t)
	p.createSandboxes(12)
	remote, logins := p.overSSH()
	setEnvOf(t, remote)
	c, err := harness.Open(harness.Options{Dir: p.dir, Project: p.name})
	assert.NilError(t, err)
	for range 5 {
		listed, err := c.List(t.Context(), harness.ListOptions{})
		assert.NilError(t, err)
		assert.Check(t, is.Len(listed, 12))
	}
	assert.Check(t, logins() <= 10, "%d logins", logins())
	assert.Check(t, c.Close())
}

func TestTheClientBuildsRunsAndPrunes(t *testing.T) {
	p := newProject(t)
	setEnvOf(t, p)
	p.write("Dockerfile", "FROM "+base+"\nARG HARNESS_VERSION\nENV V=$HARNESS_VERSION\n")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	open := func(version string) *harness.Client {
		c, err := harness.Open(harness.Options{Dir: p.dir, Project: p.name, ImageVersion: version, Engine: p.api()})
		assert.NilError(t, err)
		t.Cleanup(func() { assert.Check(t, c.Close()) })
		return c
	}

	old := open("1.0")
	id, err := old.Create(ctx, harness.CreateOptions{Build: true, Command: []string{"sleep", "600"}})
	assert.NilError(t, err)
	assert.NilError(t, old.Start(ctx, id))
	var out strings.Builder
	code, err := old.Exec(ctx, id, harness.ExecOptions{Command: []string{"sh", "-c", "echo $V; cat; exit 4"}, Stdin: strings.NewReader("typed"), Stdout: &out})
	assert.NilError(t, err)
	assert.Check(t, code == 4 && out.String() == "1.0\ntyped", out.String())

	current := open("2.0")
	built, err := current.Build(ctx, harness.BuildOptions{})
	assert.NilError(t, err)
	assert.Check(t, is.Equal(prune.Summary(built.Pruned), "Nothing to prune"), "the sandbox uses the old image")
	_, err = current.Remove(ctx, harness.Named(id), harness.RemoveOptions{})
	assert.Check(t, is.ErrorIs(err, sandbox.ErrNeeded))

	_, err = current.Release(ctx, harness.Named(id))
	assert.NilError(t, err)
	items, err := current.Prune(ctx, harness.PruneOptions{MinAge: new(time.Duration(0))})
	assert.NilError(t, err)
	assert.Check(t, is.Contains(prune.Summary(items), "Removed 1 sandbox and 1 image"))
}
