package e2e

import (
	"os"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// checkoutAt writes the harness.yaml of a checkout, and returns the project as it is seen from there.
func (p *project) checkoutAt(dir, version string) *project {
	there := p.with()
	there.dir = dir
	there.write("harness.yaml", "project: "+p.name+"\nversion: "+version+"\n")
	return there
}

func TestAWorktreesCurrentImageStays(t *testing.T) {
	p := parallel(t)
	main := p.checkoutAt(p.dir+"/service", "1.0.0")
	main.writeDockerfile()
	p.git("init", "-q")
	p.git("add", ".")
	p.git("commit", "-qm", "first")
	p.git("worktree", "add", "-q", "../next")
	p.git("worktree", "add", "-q", "../unused")
	next := p.checkoutAt(p.home+"/next/service", "1.1.0")

	main.build()
	next.must("images", "build").says("kept "+p.agentImage("1.0.0"), main.dir, p.home+"/unused/service")
	main.must("run", "true")
	main.prune("-f", "--min-age", "0", "--include-kept")
	next.prune("-f", "--min-age", "0", "--include-kept")
	p.hasTags("1.0.0", "1.1.0")

	// The last worktree has never run a command, so only git knows of it.
	p.checkoutAt(main.dir, "1.1.0")
	assert.Check(t, is.Equal(next.prune("-f")["agent:1.0.0"].Reason, "it is the current version of the checkout at "+p.home+"/unused/service"))
	p.write("../unused/service/harness.yaml", "<<<<<<< HEAD\nversion: 1.0.0\n=======\nversion: 1.1.0\n")
	next.must("images", "build").says("may name it, and cannot be read")
	p.git("worktree", "remove", "--force", "../unused")
	next.prune("-f")
	p.hasTags("1.1.0")
}

func TestAnotherClonesCurrentImageStays(t *testing.T) {
	p := parallel(t)
	clone := func(name, version string) *project {
		// Each has a state directory of its own, as another user's would.
		there := p.with("XDG_STATE_HOME="+p.home+"/state-"+name).checkoutAt(p.home+"/"+name, version)
		there.writeDockerfile()
		return there
	}
	builder, runner := clone("builder", "1.0"), clone("runner", "1.0")
	builder.build()
	runner.must("run", "true")
	runner.must("run", "true")
	assert.Check(t, is.Len(p.marks(), 2))

	builder.checkoutAt(builder.dir, "1.1").must("images", "build").says("the checkout at " + runner.dir)
	runner.write("harness.yaml", "version: [")
	assert.Check(t, is.Contains(builder.prune("-f")["agent:1.0"].Reason, "last named it, and cannot be read now"))
	p.hasTags("1.0", "1.1")

	assert.NilError(t, os.RemoveAll(runner.dir))
	builder.must("prune", "-f").says(runner.dir + ", is gone")
	p.hasTags("1.1")
	assert.Check(t, is.Len(p.marks(), 1))

	builder.atVersion("1.2").build()
	p.hasTags("1.2")
}
