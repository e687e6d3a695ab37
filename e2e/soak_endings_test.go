//go:build throwaway

package e2e

import (
	"os"
	"slices"
	"syscall"
)

// These situations are about the ways in which an attached run can end.

// startAttached starts a run of politeScript, and reports whether it is at work. The caller has to end it either way.
func (c *scene) startAttached(e *ledgerEntry, flags ...string) (run *process, working bool) {
	c.done.Add(1)
	run = e.project.background(slices.Concat([]string{"run", "--image", base, "--network", "none", "--name", e.name}, flags, []string{"sh", "-c", politeScript})...)
	return run, c.awaitOutput(run, "working")
}

// awaitExit waits until a process has exited.
func (c *scene) awaitExit(proc *process) bool {
	ended := proc.ended()
	return c.await(proc.cmd.String()+" exited", func() bool { return isClosed(ended) })
}

func (c *scene) stopAnAttachedRun() {
	e, flags := c.entry(c.private()), []string{"-v", "/data"}
	if c.oneChanceIn(2) {
		flags = append(flags, "--keep-on-failure")
	}
	run, working := c.startAttached(e, flags...)
	defer run.kill()
	if working && c.must(e, e.project.try(plugin, "sandboxes", "stop", e.name)) && c.awaitExit(run) {
		e.promised = true
		c.pruneFrom(e.project.project, e)
	}
}

// signalARun ends an attached run with a signal, and reports whether the scene can go on.
func (c *scene) signalARun(e *ledgerEntry, signal os.Signal, flags ...string) bool {
	run, working := c.startAttached(e, flags...)
	defer run.kill()
	e.past = append(e.past, signal.String())
	return working && run.cmd.Process.Signal(signal) == nil && c.awaitExit(run)
}

// cutARunShort has one run that keep-failed keeps, and one that --keep-on-failure keeps. Each gets another signal.
func (c *scene) cutARunShort() {
	signals, first := []os.Signal{syscall.SIGTERM, syscall.SIGHUP}, c.random.IntN(2)
	byRule, byFlag := c.entry(c.private()), c.entry(c.projects[0])
	if byRule.promised = c.signalARun(byRule, signals[first]); byRule.promised {
		c.pruneFrom(byRule.project.project, byRule, "--min-age", "0")
	}
	if byFlag.promised = c.signalARun(byFlag, signals[1-first], "--keep-on-failure"); byFlag.promised {
		c.handOver(byFlag)
	}
}

// interruptARun checks the opposite of a loss: that keep-failed does not keep a run which a person has ended.
func (c *scene) interruptARun() {
	if e := c.entry(c.private()); c.signalARun(e, os.Interrupt) && c.audit(e) && c.undisturbed() {
		c.recordViolation("%s is still there after Ctrl-C", e.name)
	}
}

func (c *scene) leaseAnAttachedRun() {
	e := c.entry(c.projects[0])
	if e.leased = c.must(e, e.project.try(plugin, "run", "--image", base, "--network", "none", "--ttl", "24h", "--name", e.name, "true")); e.leased {
		c.handOver(e)
	}
}
