//go:build throwaway

package e2e

import "strings"

// These situations are about budgets that nothing could meet, so that a prune takes all that it may.

// pruneForAnImpossibleBudget runs in a project that all the workers share, and each of them audits what it needs.
func (c *scene) pruneForAnImpossibleBudget() {
	p := c.projects[c.random.IntN(len(c.projects))]
	if e := c.makeProtected(p); e.protected {
		c.pruneFrom(p.project, e, "--max-disk", "1m", "--max-build-cache", "1m")
	}
}

func (c *scene) runBelowTheFloor() {
	p := c.private()
	if !c.makeKeptByRules(p) {
		return
	}
	defer p.git("checkout", "harness.yaml")
	p.withBase(protectArchitect, keepFailed, "disk: {min-free: 900t}")
	r := p.try(plugin, "run", "true")
	if c.done.Add(1); c.undisturbed() && !strings.Contains(r.stderr, "disk.min-free is") {
		c.recordViolation("%s: the run was not refused: %s", c.title, r.stderr)
	}
}
