package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

const protectArchitect = "  protect: [architect]"

// withRole makes a sandbox that nothing but its role can protect.
func (p *project) withRole(role string) string {
	p.t.Helper()
	return p.created(role, base, "--label", "harness.role="+role)
}

// pruneLeaves prunes whatever its age, and checks which of the test's containers are still there.
func (p *project) pruneLeaves(shorts ...string) {
	p.t.Helper()
	p.prune("-f", "--min-age", "0")
	p.hasOnly(shorts...)
}

func TestRulesApplyFromAnyDirectory(t *testing.T) {
	p := parallel(t).withBase(protectArchitect, "  keep-failed: 24h", "  min-age: 3h")
	p.must("run", "--role", "architect", "--name", p.container("architect"), "true").says("Kept")
	p.harness("run", "--name", p.container("failed"), "false").exits(1).says("Kept")
	p.withRole("reviewer")
	p.withRole("coder")

	away := p.in("away").withBase("  protect: [reviewer]", "  min-age: 0")
	away.must("--project", p.name, "prune", "-f")
	p.hasOnly("architect", "failed", "reviewer", "coder")
	away.must("--project", p.name, "prune", "-f", "--min-age", "0")
	p.hasOnly("architect", "failed", "reviewer")

	stranger := p.elsewhere()
	listed := stranger.sandboxes()
	p.checkVerdict(listed["architect"], "kept", "protected")
	p.checkVerdict(listed["failed"], "kept", "keep-failed")
	stranger.harness("sandboxes", "rm", p.container("architect")).exits(1).says("kept")
	stranger.prune("-f", "--min-age", "0", "--include-kept")
	p.hasOnly()
}

func TestLabelsAndBuildsRecordTheRules(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"labels"}, {"images", "build"}} {
		t.Run(strings.Join(command, " "), func(t *testing.T) {
			p := newProject(t).withBase(protectArchitect)
			p.writeDockerfile()
			p.must(command...)
			p.withRole("architect")
			p.withRole("coder")
			p.elsewhere().pruneLeaves("architect")
		})
	}
}

func TestWithoutARecordOnlyTheLocalRulesApply(t *testing.T) {
	p := parallel(t).withBase(protectArchitect)
	p.withRole("architect")
	p.withRole("reviewer")
	p.elsewhere().withBase("  protect: [reviewer]").pruneLeaves("reviewer")
}

func TestEditingTheFileChangesTheRulesEverywhere(t *testing.T) {
	p := parallel(t).withBase(protectArchitect).newRepository()
	p.labels()
	p.withRole("architect")
	p.withRole("reviewer")

	// No command runs in the project after either edit.
	p.withBase("  protect: [architect, reviewer]")
	p.elsewhere().pruneLeaves("architect", "reviewer")
	p.withBase("  protect: [reviewer]")
	p.elsewhere().pruneLeaves("reviewer")
}

func TestOlderCommitsDoNotWeakenTheRules(t *testing.T) {
	p := parallel(t).withBase().newRepository()
	p.withBase(protectArchitect).commit(time.Hour)
	p.labels()
	p.withRole("architect")

	older := p.worktree("older", "HEAD~1")
	older.must("run", "true")
	older.pruneLeaves("architect")

	p.git("checkout", "-q", "HEAD~1")
	p.elsewhere().pruneLeaves("architect")
	p.must("run", "true")
	p.pruneLeaves("architect")

	p.must("project", "adopt", "--replace-rules")
	p.pruneLeaves()
}

func TestAnotherCloneWeakensTheRulesOnlyByALaterVersion(t *testing.T) {
	p := parallel(t).withBase().newRepository()
	earlier := p.clone("earlier")
	p.withBase(protectArchitect).commit(time.Hour)
	p.labels()
	p.withRole("architect")

	earlier.pruneLeaves("architect")

	later := p.clone("later").withBase()
	later.commit(0)
	later.pruneLeaves()
}

func TestAnEmptyOrMissingFileDoesNotWeakenTheRules(t *testing.T) {
	p := parallel(t).withBase(protectArchitect)
	p.labels()
	p.withRole("architect")
	watch := p.background("watch", "--every", "1s", "--min-age", "0")
	watch.await("Nothing to prune")

	p.write("harness.yaml", "")
	// The prune that takes the first may have read the file before it was emptied. The next one cannot have.
	for _, role := range []string{"first", "second"} {
		watch.await(p.withRole(role) + ": removed")
	}
	watch.signal(os.Interrupt).exits(130)
	p.hasOnly("architect")

	assert.NilError(t, os.Remove(filepath.Join(p.dir, "harness.yaml")))
	p.labels()
	p.pruneLeaves("architect")
	p.elsewhere().pruneLeaves("architect")
	assert.Check(t, is.Len(p.marksOf("project"), 1))
}
