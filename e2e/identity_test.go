package e2e

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// withImageThatSays writes a Dockerfile whose image prints a word, so that a test can tell whose image ran.
func (p *project) withImageThatSays(word string) *project {
	p.write("Dockerfile", "FROM "+base+"\nCMD [\"echo\", \""+word+"\"]\n")
	return p
}

// checkCannotTouch checks that a project which has the same name as the first can change nothing of the first's.
func (p *project) checkCannotTouch(first *project) {
	p.t.Helper()
	image := first.withImageThatSays("the first image").build()
	sandbox := first.created("a", base, first.labels()...)
	p.withImageThatSays("the second image")

	p.harness("run").exits(125).says(first.dir, "project:", "harness.yaml").omits("the first image")
	for _, command := range [][]string{
		{"images", "build"},
		{"prune", "-f", "--min-age", "0", "--include-kept"},
		{"sandboxes", "rm", "-f", sandbox},
		{"sandboxes", "release", sandbox},
		{"limits", "set", "--default", "--pids", "20"},
	} {
		p.harness(command...).exits(2).says(first.dir, "project:", "harness.yaml")
	}
	assert.Check(p.t, p.harness("labels").omits("harness.project=").code != 0)
	p.checkVerdict(p.sandboxes("-a")["a"], "other")
	p.checkStatus(p.doctor()["project"], "fail", first.dir)
	p.must("images", "ls").says("belongs to another project").omits("--renamed")

	first.hasOnly("a")
	assert.Check(p.t, is.Equal(first.inspect(first.agentImage("dev"), "{{.Id}}"), image))
	first.must("run").says("the first image")
}

func TestUnrelatedRepositoriesWithOneNameStayApart(t *testing.T) {
	p := parallel(t).newRepository()
	second := p.in("other", p.name).newRepository()
	second.checkCannotTouch(p)

	second.write("harness.yaml", "project: "+p.name+"-second")
	second.name += "-second"
	t.Cleanup(second.cleanUp)
	second.must("run", "--build").says("the second image")
	second.pruneLeaves()
	p.hasOnly("a")
}

func TestTwoProjectsInOneRepositoryStayApart(t *testing.T) {
	p := parallel(t)
	api, web := p.in(p.name, "api"), p.in(p.name, "web")
	api.write("harness.yaml", "version: dev")
	web.write("harness.yaml", "version: dev")
	p.newRepository()
	web.checkCannotTouch(api)
}

func TestEveryCheckoutOfARepositoryIsTheSameProject(t *testing.T) {
	p := parallel(t).withImageThatSays("the shared image").newRepository()
	p.commit(2 * time.Hour)
	p.commit(time.Hour)
	p.build()
	isTheSameProject := func(there *project) {
		t.Helper()
		// Having only the project's label is enough.
		there.created("a", base)
		there.must("run").says("the shared image")
		there.pruneLeaves()
	}
	isTheSameProject(p.worktree("feature", "HEAD"))
	isTheSameProject(p.clone("full"))
	isTheSameProject(p.clone("shallow", "--depth", "1"))
	p.commit(0)
	isTheSameProject(p.clone("shallow-and-newer", "--depth", "1"))
	isTheSameProject(p.moved("moved"))
}

func TestAShallowCloneMayComeFirst(t *testing.T) {
	p := parallel(t).withBase().newRepository()
	p.commit(time.Hour)
	shallow := p.clone("shallow", "--depth", "1")
	shallow.created("a", base, shallow.labels()...)
	p.commit(0)
	p.pruneLeaves()
}

func TestAMovedDirectoryWithoutGitHasToBeAdopted(t *testing.T) {
	p := parallel(t)
	old := p.in("old", p.name)
	old.created("a", base, old.labels()...)
	moved := old.moved("new")
	moved.harness("prune", "-f", "--min-age", "0").exits(2).says(old.dir, "project adopt")
	p.hasOnly("a")
	moved.must("project", "adopt")
	moved.pruneLeaves()
}

func TestANameThatNothingUsesIsTakenOver(t *testing.T) {
	p := parallel(t).withBase().newRepository()
	p.must("run", "true")
	second := p.in("other", p.name).withBase().newRepository()
	second.must("run", "--keep", "--name", p.container("a"), "true")
	p.harness("prune", "-f", "--min-age", "0", "--include-kept").exits(2).says(second.dir)
	p.hasOnly("a")
}

func TestNamingAProjectOnPurposeSkipsTheCheck(t *testing.T) {
	p := parallel(t).newRepository()
	p.created("by-flag", base, p.labels()...)
	tools := p.in("tools").newRepository()
	tools.must("--project", p.name, "prune", "-f", "--min-age", "0")
	p.hasOnly()

	p.created("by-variable", base)
	tools.with("HARNESS_PROJECT=" + p.name).pruneLeaves()

	p.created("by-file", base)
	service := p.in("service")
	service.write("harness.yaml", "project: "+p.name)
	service.pruneLeaves()
}

func TestWhatARenamedProjectLeftIsFoundAndRemoved(t *testing.T) {
	p := parallel(t).withImageThatSays("hello").newRepository()
	p.write("harness.yaml", "sandboxes: {protect: [architect]}")
	p.build()
	p.withRole("coder")
	p.withRole("architect")

	renamed := p.with()
	renamed.name += "-new"
	t.Cleanup(renamed.cleanUp)
	renamed.write("harness.yaml", "project: "+renamed.name+"\nsandboxes: {protect: [architect]}")
	renamed.build()
	p.checkStatus(renamed.doctor()["renamed"], "warn", p.name, "prune --renamed")
	renamed.must("prune", "-f", "--min-age", "0")
	p.hasOnly("coder", "architect")

	renamed.must("prune", "--renamed", "-f", "--min-age", "0")
	p.hasOnly("architect")
	p.hasTags()
	renamed.hasTags("dev")
}

func TestWhatARenamedImageLeftIsFoundAndRemoved(t *testing.T) {
	p := parallel(t).withImageThatSays("hello")
	p.build()
	p.write("harness.yaml", "images: {coder: {}}")
	current := p.withImageThatSays("hello again").build()
	p.checkStatus(p.doctor()["renamed"], "warn", "agent", "prune --renamed")

	user := p.bystander("user", p.agentImage("dev"))
	p.must("prune", "--renamed", "-f", "--min-age", "0")
	p.hasTags("dev")
	p.docker("rm", user)
	p.must("prune", "--renamed", "-f", "--min-age", "0")
	p.hasTags()
	assert.Check(t, p.exists("image", current))
	assert.Check(t, p.doctor()["renamed"].Status != "warn")
}

func TestNoImageLooksRenamedFromAnotherDirectory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, reason string }{
		"a version":  {"version: '1.0'", "the current version of the checkout at"},
		"no version": {"images: {agent: {}}", "this directory defines no image called agent"},
	} {
		t.Run(name, func(t *testing.T) {
			p := parallel(t).withImageThatSays("the current image")
			p.write("harness.yaml", c.settings)
			p.build()
			elsewhere := p.elsewhere()
			elsewhere.must("images", "ls").says(c.reason)
			elsewhere.must("prune", "-f", "--renamed", "--min-age", "0").says(c.reason)
			p.must("run").says("the current image")
		})
	}
}

func TestANameThatNoCheckoutUsesIsPrunedFromElsewhere(t *testing.T) {
	p := parallel(t).withImageThatSays("hello")
	p.build()
	p.write("harness.yaml", "project: "+p.name+"-new")
	p.elsewhere().must("prune", "-f", "--renamed", "--min-age", "0")
	p.hasTags()
}
