//go:build throwaway

package e2e

import (
	"strings"
	"time"
)

// These situations are about telling a sandbox that someone has come back to from one that only looks like it.

// expectRunning records that a sandbox is needed, and must not be stopped, until the engine next crashes.
func (c *scene) expectRunning(e *ledgerEntry) { e.plain, e.runsIn = true, c.begunIn }

func (c *scene) startAnOrphanAgain() {
	e := c.entry(c.private())
	if c.startOrphan(e, idleScript) && c.must(e, e.project.try("docker", "restart", e.name)) {
		c.expectRunning(e)
		c.pruneFrom(e.project.project, e, "--min-age", "0")
	}
}

// workInAnOrphan has one orphan that only its output protects, and one that only an exec protects.
func (c *scene) workInAnOrphan() {
	// A loaded machine can take some seconds between reading the output and judging it.
	const minAge = 10 * time.Second
	p := c.private()
	talking, entered := c.entry(p), c.entry(p)
	if !c.startOrphan(talking, "trap exit TERM; while :; do echo working; sleep 0.3; done") ||
		!c.startOrphan(entered, idleScript) || !c.must(entered, p.try("docker", "exec", "-d", entered.name, "sleep", "86400")) {
		return
	}
	c.expectRunning(talking)
	c.expectRunning(entered)
	time.Sleep(minAge)
	c.pruneFrom(p.project, talking, "--min-age", minAge.String(), "--idle", "1s")
}

// closeAShellsTerminal checks the opposite of a loss: that a shell which nobody can reach does not hold its sandbox.
func (c *scene) closeAShellsTerminal() {
	p := c.private()
	e := c.entry(p)
	if !c.startOrphan(e, idleScript) {
		return
	}
	window := p.window("docker harness shell " + e.name)
	open := c.await("the shell opened", func() bool { return strings.Contains(window.tmux("capture-pane", "-p").stdout, "#") })
	window.tmux("kill-server")
	if open {
		c.await("a prune took "+e.name, func() bool { return c.pruneFrom(p.project, e, "--min-age", "0") && !c.audit(e) })
	}
}

// restartingOrphan is an orphan that the engine starts again after each crash.
type restartingOrphan struct {
	project *project
	made    time.Time
}

func (s *soak) startRestartingOrphan() {
	p := s.newPrivateProject()
	p.running("restarting", append(p.deadOwner(), "--restart", "always")...)
	s.orphan = &restartingOrphan{p.project, time.Now()}
}

// auditRestartingOrphan checks, after a crash, that the orphan is still as old as it was.
func (s *soak) auditRestartingOrphan() {
	if s.orphan == nil {
		return
	}
	until(s.t, "the engine has started the orphan", func() bool { return s.orphan.project.isRunning(s.orphan.project.container("restarting")) })
	s.count("audits of the restarted orphan")
	age := (time.Since(s.orphan.made) - time.Second).Truncate(time.Second)
	if row := s.orphan.project.sandboxes("--min-age", age.String())["restarting"]; row.Verdict != "left-over" {
		s.recordViolation("after the engine restarted, %s is %s: %s", row.Name, row.Verdict, row.Reason)
	}
}
