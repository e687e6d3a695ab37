package e2e

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestDoctorFollowsAnImagesLife(t *testing.T) {
	p := parallel(t)
	p.dockerfile()
	p.write("harness.yaml", "version: 1.0")
	p.found(p.doctor("--no-probe")["image/agent"], "fail", "not built", "images build agent")
	p.found(p.doctor("--no-probe", "--build-images")["image/agent"], "ok")

	p.write("harness.yaml", "version: 1.0\nimages: {agent: {args: {V: 2}}}")
	p.found(p.doctor("--no-probe")["image/agent"], "warn", "other args")
	p.harness("doctor", "--no-probe", "--strict").exits(1).says("1 warning", "fix: docker harness images build agent")
	p.write("Dockerfile", "FROM "+base+"\nENV NEW=1\n")
	p.found(p.doctor("--no-probe")["image/agent"], "warn", "older Dockerfile")

	p.at("1.1").build("--no-prune")
	p.found(p.at("1.1").doctor("--no-probe")["old-images"], "warn", p.agent("1.0"), "images prune")
	p.found(p.at("1.1").doctor("--no-probe", "--build-images")["old-images"], "ok")
	p.hasTags("1.1")

	p.write("Dockerfile", "FROM "+base+"\nCOPY missing /\n")
	p.found(p.at("1.1").doctor("--no-probe", "--build-images")["image/agent"], "fail", "the build failed")
}

func TestDoctorFindsLeftOvers(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "sandboxes: {min-age: 0}")
	p.found(p.doctor("--no-probe")["left-overs"], "ok")
	name := p.running("a", p.deadOwner()...)
	p.found(p.doctor("--no-probe")["left-overs"], "warn", name, "1 still running", "docker harness prune")
	assert.Check(t, is.Equal(p.inspect(name, "{{.State.Status}}"), "running"))
}

func TestDoctorWithABadConfigStillLooksAtTheEngine(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "limits: {memory: 4}")
	checks := p.doctor()
	p.found(checks["config"], "fail", "harness.yaml:1", "no unit")
	p.found(checks["engine"], "ok", "cgroup v", "image store")
	p.found(checks["buildkit"], "ok")
	p.found(checks["left-overs"], "skip", "needs config")
}
