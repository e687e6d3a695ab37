package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestASandboxThatIsStartedAgainIsInUse(t *testing.T) {
	p := parallel(t)
	dead := p.deadOwner()
	started, restarted, lapsed := p.running("started", dead...), p.running("restarted", dead...), p.running("lapsed", p.labels("--ttl", "0")...)
	p.running("forgotten", dead...)
	p.must("sandboxes", "stop", started, lapsed)
	p.docker("start", started, lapsed)
	p.docker("restart", restarted)

	listed := p.sandboxes("--min-age", "0")
	for _, short := range []string{"started", "restarted", "lapsed"} {
		p.checkVerdict(listed[short], "in-use")
	}
	p.pruneLeaves("started", "restarted", "lapsed")
	assert.Check(t, p.isRunning(started) && p.isRunning(restarted) && p.isRunning(lapsed))

	p.docker("stop", started)
	p.must("sandboxes", "release", restarted)
	p.pruneLeaves("lapsed")
}

func TestAnOrphanThatSomeoneWorksInIsRecent(t *testing.T) {
	p := parallel(t).withBase("  min-age: 4s")
	visited := p.container("visited")
	run := p.inTerminal(p.command(p.plugin, "run", "-it", "--name", visited)).await("# ")
	assert.NilError(t, run.cmd.Process.Kill())
	run.wait()
	p.inTerminal(p.command("docker", "attach", visited)).send("while sleep 0.2; do echo $((6*7))nd; done\n").await("42nd")

	// The silent one is the younger, so both are old enough once it is.
	silent := p.running("silent", p.deadOwner()...)
	until(t, "the silent one is left over", func() bool { return p.sandboxes()["silent"].Verdict == "left-over" })
	p.checkVerdict(p.sandboxes()["visited"], "recent")
	p.prune("-f")
	assert.Check(t, p.isRunning(visited))
	assert.Check(t, !p.isRunning(silent))
	p.pruneLeaves()
}

func TestIdleSparesASandboxWithAnExec(t *testing.T) {
	p := parallel(t)
	for _, name := range []string{p.running("plain"), p.running("orphan", p.deadOwner()...)} {
		p.docker("exec", "-d", name, "sleep", "3600")
	}
	p.running("quiet")
	until(t, "the quiet one is pruned", func() bool { return p.prune("-f", "--idle", "1s", "--min-age", "0")["quiet"].Action == "removed" })
	p.hasOnly("plain", "orphan")
}

func TestAShellEndsWhenItsTerminalCloses(t *testing.T) {
	p := parallel(t)
	name := p.running("a", p.deadOwner()...)
	window := p.window("docker harness shell "+name).shows("#").press("echo $((6*7))nd; sleep 4242", "Enter").shows("42nd")
	p.checkVerdict(p.sandboxes("--min-age", "0")["a"], "in-use", "exec")

	window.tmux("kill-server").exits(0)
	until(t, "the shell has ended", func() bool { return p.sandboxes("--min-age", "0")["a"].Verdict == "left-over" })
	assert.Check(t, p.isRunning(name), "only the shell was meant to end")
	until(t, "the shell's command has ended", func() bool { return !strings.Contains(p.docker("top", name), "sleep 4242") })
}

func TestAShellInACopyEndsWhenItsTerminalCloses(t *testing.T) {
	p := parallel(t)
	p.window("docker harness shell " + p.exited("a", "true")).shows("#").tmux("kill-server").exits(0)
	until(t, "the sandbox is pruned", func() bool { return p.prune("-f", "--min-age", "0")["a"].Action == "removed" })
	until(t, "the copy is gone", func() bool { return p.docker("ps", "-aq", "--filter", "label=harness.helper.project="+p.name) == "" })
	assert.Check(t, is.Len(p.marks(), 0))
}
