package commands

import (
	"testing"

	"github.com/docker/cli/cli/command"
	cliflags "github.com/docker/cli/cli/flags"
	"github.com/moby/moby/api/types/container"
	"github.com/spf13/cobra"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestSandboxesList(t *testing.T) {
	p := newTestProject(t)
	p.inTerminal(p.stdin).must("sandboxes", "ls").says("Project shop has no sandboxes")
	p.addOneOfEachVerdict()

	rows := jsonRows[sandboxRow](p.must("sandboxes", "ls", "--all", "--format", "json"))
	assert.Check(t, is.Len(rows, 5))
	for _, row := range rows {
		assert.Check(t, is.Equal(string(row.Verdict), row.Name))
		assert.Check(t, is.Equal(row.ExitCode == nil, row.Name == "in-use"), row.Name)
	}
	p.must("sandboxes", "ls").prints("VERDICT", "marked to keep").omits("other")
	p.must("sandboxes", "ls", "-q", "-f", "role=coder").printsOnly(p.api.Container("in-use").ID[:12])

	names := func(args ...string) commandResult {
		return p.must(append([]string{"sandboxes", "ls", "--format", "{{.Name}}"}, args...)...)
	}
	names("-f", "role=coder", "-f", "role=checks").printsOnly("kept", "in-use")
	names("-f", "run=nightly", "-f", "verdict=left-over").printsOnly("left-over")
	names("-f", "name=^rec", "-f", "verdict=left-over").printsOnly()
	names("-f", "name=^rec", "-f", "verdict=left-over", "--min-age", "0").printsOnly("recent")
}

func TestSandboxesListEscapesWhatASandboxChose(t *testing.T) {
	p := newTestProject(t)
	p.addRunning("a", "harness.role=\x1b[2Jred")
	for _, format := range []string{"table", "json", "{{.Role}}"} {
		p.must("sandboxes", "ls", "--format", format).prints("red").omits("\x1b")
	}
}

func TestSandboxesInspectHidesSecrets(t *testing.T) {
	p := newTestProject(t)
	p.add(dockertest.Container{Name: "a", Config: container.Config{Env: []string{"API_KEY=made-up-key"}}}, "token=made-up-token")
	p.must("sandboxes", "inspect", "a").prints(`"API_KEY"`, `"Marks": []`, `"Mounts": []`).omits("made-up")
	p.run("sandboxes", "inspect", "b").exits(exitCannotStart).says("no such sandbox")
}

func TestKeepAndUnkeep(t *testing.T) {
	p := newTestProject(t)
	p.addLeftOver("a")
	p.must("sandboxes", "keep", "--reason", "flaky test", "--for", "7d", "a").printsOnly("a")
	p.hasVerdict("a", sandbox.Kept, "flaky test")
	p.must("prune", "-f")
	p.hasOnly("a")

	p.must("sandboxes", "unkeep", "a").printsOnly("a")
	p.hasVerdict("a", sandbox.LeftOver, "")
}

func TestRenewAndRelease(t *testing.T) {
	p := newTestProject(t)
	p.addRunning("a", "harness.ttl=1h", "harness.run=nightly")
	p.hasVerdict("a", sandbox.LeftOver, "lease")
	p.must("sandboxes", "renew", "--run", "nightly", "--ttl", "30m").printsOnly("a")
	p.hasVerdict("a", sandbox.InUse, "lease")
	p.must("sandboxes", "release", "a").printsOnly("a")
	p.hasVerdict("a", sandbox.Recent, "released")
}

func TestStopIsNoFailure(t *testing.T) {
	p := newTestProject(t)
	p.addRunning("a")
	p.must("sandboxes", "stop", "a").printsOnly("a")
	assert.Check(t, is.Equal(p.api.Container("a").State.Status, container.StateExited))
	p.hasVerdict("a", sandbox.Recent, "")
}

func TestStopOfSandboxesThatDockerWouldRemove(t *testing.T) {
	p := newTestProject(t)
	for _, name := range []string{"kept", "unkept"} {
		p.add(dockertest.Container{Name: name, HostConfig: container.HostConfig{AutoRemove: true}})
	}
	p.must("sandboxes", "keep", "kept")
	p.must("sandboxes", "stop", "kept", "unkept").says("paused", "unkept was removed")
	p.hasOnly("kept")
	assert.Check(t, p.api.Container("kept").State.Paused)
}

func TestRemove(t *testing.T) {
	p := newTestProject(t)
	p.addOneOfEachVerdict()
	p.run("sandboxes", "rm", "recent", "missing").exits(exitCannotStart).says("no such sandbox")
	p.run("sandboxes", "rm", "recent", "in-use", "kept").exits(exitFailed).printsOnly("recent").says("in-use: ", "kept: ")
	p.hasOnly("in-use", "kept", "left-over", "other")

	p.run("sandboxes", "rm", "-f", "other").exits(exitFailed).says("blog")
	p.must("sandboxes", "rm", "-f", "--run", "nightly").printsOnly("left-over", "in-use")
	p.hasOnly("kept", "other")
}

func TestHistory(t *testing.T) {
	p := newTestProject(t)
	p.addRunning("a", "harness.role=coder", "harness.title=Fix the login")
	p.api.Log("a", "the tests failed\n")
	p.api.Exit("a", 3)
	p.addLeftOver("b")
	p.must("sandboxes", "rm", "-f", "a")
	p.must("sandboxes", "rm", "b")

	p.must("history").prints("LAST LOG LINE", "the tests failed")
	p.must("history", "--format", "{{.Name}}").printsOnly("b", "a")
	p.must("history", "--format", "{{.Name}}", "-f", "role=coder", "-f", "kind=sandbox").printsOnly("a")
	p.must("history", "a").prints("title: Fix the login", "exit code: 3", "| the tests failed")
	p.run("history", "zebra").exits(exitCannotStart).says("no sandbox called zebra")
	p.must("--project", "blog", "history", "-q").printsOnly()
	p.must("--project", "blog", "history", "--all", "--format", "{{.Name}}").printsOnly("b", "a")
}

func TestCompletions(t *testing.T) {
	p := newTestProject(t, "images: {agent: {}, base: {}}")
	p.addOneOfEachVerdict()
	dockerCLI, err := command.NewDockerCli(command.WithAPIClient(p.api))
	assert.NilError(t, err)
	assert.NilError(t, dockerCLI.Initialize(&cliflags.ClientOptions{ConfigDir: t.TempDir()}))
	a, cmd := &app{Cli: dockerCLI, global: project.Options{Dir: p.dir}}, &cobra.Command{}
	cmd.SetContext(t.Context())
	check := func(complete cobra.CompletionFunc, given []string, want ...string) {
		t.Helper()
		words, _ := complete(cmd, given, "")
		assert.Check(t, is.DeepEqual(words, want))
	}
	check(a.completeSandboxes, []string{"kept"}, "in-use", "left-over", "recent")
	check(a.completeRuns, nil, "nightly")
	check(a.completeImages, []string{"base"}, "agent")
	check(a.completeContexts, nil, "default")
}
