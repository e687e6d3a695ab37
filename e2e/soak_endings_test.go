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
	e := c.entry(c.private())
	run, working := c.startAttached(e, "-v", "/data")
	defer run.kill()
	if working && c.must(e, e.project.try(plugin, "sandboxes", "stop", e.name)) && c.awaitExit(run) {
		e.promised = true
		c.pruneFrom(e.project.project, e)
	}
}

func (c *scene) cutARunShort() {
	e := c.entry(c.projects[0])
	run, working := c.startAttached(e, "--keep-on-failure")
	defer run.kill()
	signal := []os.Signal{syscall.SIGTERM, syscall.SIGHUP}[c.random.IntN(2)]
	if working && run.cmd.Process.Signal(signal) == nil && c.awaitExit(run) {
		e.promised, e.past = true, append(e.past, signal.String())
		c.handOver(e)
	}
}

func (c *scene) leaseAnAttachedRun() {
	e := c.entry(c.projects[0])
	if e.leased = c.must(e, e.project.try(plugin, "run", "--image", base, "--network", "none", "--ttl", "24h", "--name", e.name, "true")); e.leased {
		c.handOver(e)
	}
}
