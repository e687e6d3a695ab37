//go:build throwaway

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/client"
)

// These situations are about a promise that is made at the worst moment.

func (c *scene) keepDuringALongStop() { c.keepDuringAStop(36*time.Second, false) }

func (c *scene) keepAfterAKilledPrune() { c.keepDuringAStop(8*time.Second, true) }

// keepDuringAStop keeps a sandbox that the engine is going to kill, and then remove, when its stop timeout is over.
func (c *scene) keepDuringAStop(timeout time.Duration, killPrune bool) {
	p := c.private()
	e := c.entry(p)
	logged := func(phrase string) func() bool {
		return func() bool {
			r := p.try("docker", "logs", e.name)
			return r.code != 0 || strings.Contains(r.stdout, phrase)
		}
	}
	if !c.startOrphan(e, stubbornScript, "--rm", "--stop-timeout", fmt.Sprint(timeout.Seconds())) || !c.await("it was ready", logged("ready")) {
		return
	}
	prune := p.background("prune", "-f", "--min-age", "0")
	defer prune.kill()
	if !c.await("the prune stopped it", logged("asked to stop")) {
		return
	}
	over := time.After(timeout + 2*time.Second)
	if killPrune {
		prune.kill()
	}
	if c.note(e, p.try(plugin, "sandboxes", "keep", e.name)) {
		<-over
		// The engine removes such a sandbox in a crash too, so it is needed only until then.
		e.plain, e.runsIn = true, c.begunIn
	}
}

// markDuringARemoval holds a command back at its removal of a sandbox, and meanwhile renews and keeps that sandbox.
func (c *scene) markDuringARemoval(e *ledgerEntry, args ...string) {
	p := e.project
	remover, resume := p.pausedAt("DELETE .*/containers/", args...)
	var commands []*process
	for _, mark := range [][]string{{"renew", "--ttl", "24h"}, {"keep"}} {
		command := p.background(append([]string{"sandboxes", mark[0], e.name}, mark[1:]...)...)
		commands = append(commands, command)
		ended := command.ended()
		c.await("the mark was written", func() bool {
			filters := client.Filters{}.Add("label", "harness.mark="+mark[0], "harness.mark.project="+p.name)
			marks, _ := c.api.NetworkList(c.t.Context(), client.NetworkListOptions{Filters: filters})
			return isClosed(ended) || len(marks.Items) > 0
		})
		receiveWithin(time.Second, ended)
	}
	resume()
	c.note(e, remover.wait())
	leased, kept := c.note(e, commands[0].wait()), c.note(e, commands[1].wait())
	e.leased, e.kept = leased, kept
}

func (c *scene) keepBesideARenew() {
	if e := c.entry(c.private()); c.makeSandbox(e, "create", "true") {
		c.markDuringARemoval(e, "prune", "-f", "--min-age", "0")
	}
}

func (c *scene) keepAsARunEnds() {
	e := c.entry(c.private())
	c.markDuringARemoval(e, "run", "--network", "none", "--name", e.name, "true")
}

// shellAsAKeptRunEnds freezes a run, so that it learns of its command's end only after a shell has been opened.
func (c *scene) shellAsAKeptRunEnds() {
	p := c.private()
	e := c.entry(p)
	run, working := c.startAttached(e, "--keep")
	defer run.kill()
	if e.kept = working; !working || run.cmd.Process.Signal(syscall.SIGSTOP) != nil || !c.must(e, p.try("docker", "stop", e.name)) {
		return
	}
	// The engine can leave a part of the shell's copy behind if it crashes while it makes it.
	c.noCrash.RLock()
	defer c.noCrash.RUnlock()
	shell := p.background("shell", e.name, "-c", "echo ready; sleep 86400")
	if c.awaitOutput(shell, "ready") && run.cmd.Process.Signal(syscall.SIGCONT) == nil {
		c.awaitExit(run)
	}
	_ = shell.cmd.Process.Signal(syscall.SIGTERM)
	shell.wait()
}

func (c *scene) buildWhileARunWaits() {
	p := c.projects[0]
	p.building.Lock()
	defer p.building.Unlock()
	image := p.current
	// No engine has the memory for this run while any other container runs.
	tenant := c.entry(c.private())
	if !c.makeSandbox(tenant, "run -d", idleScript) {
		return
	}
	tiny := p.withEngineInfo(func(info map[string]any) { info["MemTotal"] = 64 << 20 }, nil)
	run := tiny.background("run", "--wait", "--memory", "64m", "sleep", "86400")
	defer run.kill()
	ended := run.ended()
	if !c.awaitOutput(run, "Waiting for") {
		return
	}
	c.build(p)
	if c.pruneFrom(p.project, tenant, "--min-age", "0") && !c.hasImage(image) && !isClosed(ended) && c.undisturbed() {
		c.recordViolation("the image of a run that waits for memory was removed")
	}
}
