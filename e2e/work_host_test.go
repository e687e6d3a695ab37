//go:build throwaway

package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// These tests need an engine on this machine, or root.

func TestGitWorksInAMountedWorktree(t *testing.T) {
	p := parallel(t).withRepository("workspace: mount")
	p.git("config", "user.name", "A 'User'")
	p.git("worktree", "add", "-q", "-b", "feature", "../feature")
	p.git("worktree", "add", "-q", "../other")
	feature := p.in("feature")
	feature.must("run", "sh", "-c", commitFunction+"git config user.name && commit one && git worktree prune 2>/dev/null; true").
		says("A 'User'").omits("Work of", "Warning")
	p.hasOnBranch("feature", "one")
	assert.Check(t, is.Len(p.try("git", "worktree", "list").omits("prunable").lines(), 3))
	feature.must("run", "-u", "agent", "git", "status").says("On branch feature")

	feature.must("run", "-d", "--name", p.container("first"), "sleep", "600")
	feature.must("run", "true").says("another sandbox can write to the same checkout", p.container("first"))
	p.must("run", "git", "status").says("On branch main").omits("another sandbox")
	p.must("run", "-d", "--count", "2", "true").says("all 2 sandboxes can write to the same checkout")
	assert.Check(t, is.Len(p.work(), 0))

	p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", p.clone("library").dir, "lib")
	p.in(p.name, "lib").with("HARNESS_PROJECT="+p.name).must("run", "git", "status").says("On branch main", "nothing to commit")
}

func TestAnotherUsersPruneLeavesTheRepositoryAlone(t *testing.T) {
	p := parallel(t).withRepository("user: host")
	asUser := p.asUser(1234)
	asUser(p.cloneArgs("own", "commit one")...).exits(0).says("fetched to " + p.branch("own"))
	asUser(p.cloneArgs("left", "commit two", "-d")...).exits(0)
	p.docker("wait", p.container("left"))

	p.elsewhere().must("prune", "-f", "--min-age", "0").says("saved for")
	assert.Check(t, is.Len(p.try("find", ".git", "!", "-uid", "1234").lines(), 0))
	p.elsewhere().must("work", "diff", p.container("left")).says("+two")
}
