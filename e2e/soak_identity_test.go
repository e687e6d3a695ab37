//go:build throwaway

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"gotest.tools/v3/assert"
)

// These situations are about telling which directories belong to a project.

// expectRefused checks that another project, which has the name of a sandbox's project, cannot act under that name.
func (c *scene) expectRefused(stranger *project, e *ledgerEntry) {
	for _, command := range [][]string{{"run", "true"}, {"prune", "-f", "--min-age", "0", "--include-kept"}, {"images", "build"}} {
		r := stranger.try(plugin, command...)
		refused := !c.note(e, r) && strings.Contains(r.stderr, "belongs to another project")
		if !refused && c.undisturbed() {
			c.recordViolation("%s: %s was not refused, and exited with code %d: %s", c.title, r.command, r.code, r.stderr)
		}
	}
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
	c.expectRefused(namesake.newRepository(), e)
}

func (c *scene) meetASecondProjectInTheRepository() {
	p := c.private()
	if e := c.makeProtected(p); e.protected {
		second := p.in(p.name, "web").withBase()
		defer os.RemoveAll(second.dir)
		second.writeDockerfile()
		c.expectRefused(second, e)
	}
}

// workInOtherCheckouts checks that each of them may prune the project's sandboxes, and follows its rules.
func (c *scene) workInOtherCheckouts() {
	p := c.private()
	if !c.makeProtected(p).protected {
		return
	}
	worktree := p.worktree("feature", "HEAD")
	defer p.git("worktree", "remove", worktree.dir)
	clone, moved := p.clone("clone", "--depth", "1"), p.in("moved", p.name)
	defer os.RemoveAll(moved.dir)

	c.pruneALeftOver(p, worktree)
	c.pruneALeftOver(p, clone)
	assert.Check(c.t, os.Remove(moved.dir))
	assert.Check(c.t, os.Rename(clone.dir, moved.dir))
	c.pruneALeftOver(p, moved)
}

func (c *scene) renameAProject() {
	p := c.private()
	e := c.entry(p)
	if !c.makeProtected(p).protected || !c.makeSandbox(e, "create", "true") {
		return
	}
	p.write("harness.yaml", "project: "+p.name+"-new\n"+p.read("harness.yaml"))
	e.promised = true
	if c.pruneFrom(p.project, e, "--min-age", "0") && c.audit(e) {
		e.promised = false
		c.pruneTakes(p.project, e, "--renamed")
	}
	// Once the project has its first name again, the second is a former name, whose record this prune removes.
	p.git("checkout", "harness.yaml")
	c.pruneFrom(p.project, e, "--renamed")
}
