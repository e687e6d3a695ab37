//go:build throwaway

package e2e

import (
	"os"
	"path/filepath"
)

// These situations are about prunes that come from another place than the one where the sandbox was made.

func (c *scene) makeProtected(p *soakProject) *ledgerEntry {
	e := c.entry(p)
	e.protected = c.must(e, p.try(plugin, "run", "--image", base, "--network", "none", "--role", "architect", "--name", e.name, "true"))
	return e
}

func (c *scene) pruneFromElsewhere() {
	if e := c.makeProtected(c.projects[0]); e.protected {
		c.pruneFrom(e.project.elsewhere(), e, "--min-age", "0")
	}
}

func (c *scene) pruneWithWeakerRules() {
	p := c.private()
	e := c.makeProtected(p)
	if !e.protected {
		return
	}
	older := p.worktree("older", "HEAD~1")
	c.pruneFrom(older, e, "--min-age", "0")
	p.git("worktree", "remove", older.dir)
	c.audit(e)

	p.write("harness.yaml", "")
	c.pruneFrom(p.project, e, "--min-age", "0")
	p.git("checkout", "harness.yaml")
}

func (c *scene) meetANamesake() {
	p := c.projects[0]
	e := c.makeProtected(p)
	if !e.protected {
		return
	}
	namesake := p.in(e.name, p.name)
	defer os.RemoveAll(filepath.Dir(namesake.dir))
	p.using.RLock()
	defer p.using.RUnlock()
	namesake.write("harness.yaml", p.read("harness.yaml"))
	namesake.writeDockerfile()
	namesake = namesake.newRepository()
	for _, command := range [][]string{{"run", "true"}, {"prune", "-f", "--min-age", "0", "--include-kept"}, {"images", "build"}} {
		c.done.Add(1)
		if r := namesake.try(plugin, command...); r.code == 0 {
			c.recordLoss("another repository that is called %s was allowed to run %s", p.name, r.command)
		}
	}
}

func (c *scene) pruneFromAnotherNamespace() {
	p := c.private()
	e, owner := c.entry(p), p.owner()
	if labels := c.ownedBy(e, owner); labels == nil || !c.makeSandbox(e, "create", "true", labels...) {
		owner.kill()
		return
	}
	e.owner = owner
	// Nobody here can check that this prune has ended, so a claim that it left in a crash would outlast a short soak.
	c.noCrash.RLock()
	r := p.inAnotherPIDNamespace(plugin, "prune", "-f", "--min-age", "0", "--include-kept")
	c.noCrash.RUnlock()
	c.must(e, r)
}
