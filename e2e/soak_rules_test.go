//go:build throwaway

package e2e

import (
	"os"
)

// These situations are about prunes that do not have the harness.yaml under which a sandbox was made.

// keepFailed is the rule of a private project that keeps its failed sandboxes.
const keepFailed = "  keep-failed: 24h"

// makeProtected makes a sandbox that only its role protects.
func (c *scene) makeProtected(p *soakProject) *ledgerEntry {
	e := c.entry(p)
	e.protected = c.must(e, p.try(plugin, "run", "--image", base, "--network", "none", "--role", "architect", "--name", e.name, "true"))
	return e
}

// makeKeptByRules makes a sandbox for each rule of a private project, and reports whether the scene can go on.
func (c *scene) makeKeptByRules(p *soakProject) bool {
	failed := c.entry(p)
	failed.promised = c.makeProtected(p).protected && c.makeSandbox(failed, "run -d", "false") &&
		c.must(failed, p.try("docker", "wait", failed.name))
	return failed.promised
}

func (c *scene) pruneFromElsewhere() {
	if e := c.makeProtected(c.projects[0]); e.protected {
		c.pruneFrom(e.project.elsewhere(), e, "--min-age", "0")
	}
	if p := c.private(); c.makeKeptByRules(p) {
		c.pruneALeftOver(p, p.elsewhere())
	}
}

func (c *scene) pruneFromAnOlderCommit() {
	p := c.private()
	if c.makeKeptByRules(p) {
		older := p.worktree("older", "HEAD~1")
		c.pruneALeftOver(p, older)
		p.git("worktree", "remove", older.dir)
	}
}

func (c *scene) emptyTheFileUnderWatch() {
	p := c.private()
	if !c.makeKeptByRules(p) {
		return
	}
	watch := p.background("watch", "--every", "1s", "--min-age", "0")
	defer p.git("checkout", "harness.yaml")
	defer watch.signal(os.Interrupt)
	if !c.awaitOutput(watch, "following the events") {
		return
	}
	p.write("harness.yaml", "")
	// The prune that takes the first may have read the file before it was emptied. The next one cannot have.
	for range 2 {
		if e := c.entry(p); !c.makeSandbox(e, "create", "true") || !c.awaitOutput(watch, e.name+": removed") {
			return
		}
	}
}

// withdrawARule checks the opposite of a loss: that a recorded rule does not outlive the edit that removes it.
func (c *scene) withdrawARule() {
	p := c.private()
	if e := c.makeProtected(p); e.protected && c.audit(e) {
		e.protected = false
		p.withBase(keepFailed)
		c.pruneTakes(p.elsewhere(), e)
		p.git("checkout", "harness.yaml")
	}
}
