package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func (p *project) hasTags(tags ...string) {
	p.t.Helper()
	found := strings.Fields(p.docker("images", "--format", "{{.Tag}}", p.name+"-agent"))
	assert.Check(p.t, is.DeepEqual(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(tags))))
}

func TestVersionsAreRanked(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("0.9").build()
	newest := p.atVersion("0.10").build()
	p.hasTags("0.10")
	assert.Check(t, is.Equal(p.atVersion("0.10").build(), newest), "a cached build changed the ID")

	older := p.atVersion("0.9")
	older.build()
	older.prune("-f", "--min-age", "0")
	p.hasTags("0.9", "0.10")
	assert.Check(t, is.Contains(older.images()["0.10"].Reason, "newer"))
	older.prune("-f", "--include-kept")
	p.hasTags("0.9")
}

func TestUnrankedVersionsGoByAge(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("3f2a1bc").build()
	p.atVersion("feature/x").build()
	p.atVersion("1.10").build()
	p.hasTags("3f2a1bc", "feature_x", "1.10")
	assert.Check(t, is.Contains(p.atVersion("1.10").images()["3f2a1bc"].Reason, "less than min-age"))
	p.atVersion("feature/x").prune("-f", "--min-age", "1ms")
	p.hasTags("feature_x", "1.10")
}

func TestKeepForRollback(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.write("harness.yaml", "images: {agent: {keep: 1}}")
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		p.atVersion(version).build()
	}
	p.hasTags("1.1", "1.2")
}

func TestNothingGoesWithoutACurrentImage(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("1.0").build()
	p.write("Dockerfile", "FROM "+base+"\nRUN echo broken && false\n")
	p.atVersion("1.1").harness("images", "build").exits(1).says("broken", "image agent")
	assert.Check(t, is.Contains(p.atVersion("1.1").prune("-f", "--include-kept")["agent:1.0"].Reason, "no current image"))
	p.atVersion("1.0").harness("images", "build").exits(1)
	p.hasTags("1.0")
}

func TestImageInUseKeepsEveryTag(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("1.0").build()
	second := p.name + "-mine:latest"
	p.docker("tag", p.agentImage("1.0"), second)
	user := p.bystander("user", second)
	p.atVersion("1.1").build()
	p.hasTags("1.0", "1.1")
	assert.Check(t, is.Equal(p.atVersion("1.1").images()["1.0"].Verdict, "in-use"))

	p.docker("rm", user)
	p.docker("tag", second, p.agentImage("backup"))
	p.docker("rmi", second)
	assert.Check(t, is.Contains(p.atVersion("1.1").prune("-f", "--min-age", "0", "--include-kept")["agent:1.0"].Reason, "tag of your own"))
	p.hasTags("1.0", "1.1", "backup")
}

func TestUsersOwnImagesStay(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("1.0").build()
	p.write("derived/Dockerfile", "FROM "+p.agentImage("1.0")+"\nENV MINE=1\n")
	legacy := p.with("DOCKER_BUILDKIT=0")
	derived := legacy.docker("build", "-q", "-t", p.agentImage("0.5"), "derived")
	source := p.bystander("source", p.agentImage("1.0"))
	committed := p.docker("commit", source)
	p.docker("rm", source)

	p.atVersion("2.0").build()
	p.atVersion("2.0").prune("-f", "--min-age", "0", "--include-kept")
	assert.Check(t, p.exists("image", derived))
	assert.Check(t, p.exists("image", committed))
	listed := p.atVersion("2.0").images()
	assert.Check(t, is.Contains(listed["0.5"].Reason, "not built by this project"))
	assert.Check(t, is.Contains(listed["1.0"].Reason, "parent"))
}

func TestAnotherProjectsImageInTheSameRepositoryStays(t *testing.T) {
	p := parallel(t)
	other := newProject(t)
	for _, each := range []*project{p, other} {
		each.writeDockerfile()
		each.write("harness.yaml", "images: {agent: {repository: "+p.name+"-agent}}")
	}
	other.atVersion("1.0").build()
	p.atVersion("2.0").build()
	p.hasTags("1.0", "2.0")
}

func TestRebuildingATagSparesItsUsers(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	unused := p.build("--build-arg", "V=0")
	old := p.build("--build-arg", "V=1")
	assert.Check(t, !p.exists("image", unused), "a dangling image is left")
	user := p.bystander("user", p.agentImage("dev"))
	p.build("--build-arg", "V=2")
	assert.Check(t, p.exists("image", old))
	p.docker("rmi", "--no-prune", p.docker("commit", user))

	p.docker("rm", user)
	verdicts := byKey(slices.Collect(maps.Values(p.images())), func(r imageRow) string { return r.Verdict })
	assert.Check(t, is.Equal(verdicts["dangling"].ID, old))
	p.must("images", "prune", "-f")
	assert.Check(t, !p.exists("image", old))
	p.hasTags("dev")
}

func TestBuildInputs(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", `
images:
  agent:
    dockerfile: docker/agent.Dockerfile
    target: final
    args: {A: "1.10", B: file}
    secrets: ["id=token,env=TOKEN", "id=key,src=key.txt"]
  base: {context: images/base}
`)
	p.write("images/base/Dockerfile", "FROM "+base+"\nRUN echo sibling >/from-base\n")
	p.write("docker/agent.Dockerfile", `ARG PARENT=base
FROM ${PARENT} AS final
ARG A
ARG B
COPY . /src
COPY --from=base /from-base /copied
RUN --mount=type=secret,id=token --mount=type=secret,id=key echo $A $B $(cat /run/secrets/* | wc -c) >/args
FROM final
RUN false
`)
	p.write("key.txt", "12345")
	p.write("kept", "")
	p.write(".dockerignore", "*\n!kept\n")

	p.harness("images", "build").exits(2).says("TOKEN is not set")
	p.with("TOKEN=hunter2").must("-C", "images", "images", "build", "agent", "--build-arg", "B=flag").says("[base ", "[agent ").omits("hunter2")
	out := p.docker("run", "--rm", "--network", "none", p.agentImage("dev"), "sh", "-c", "cat /from-base /copied /args; ls -A /src")
	assert.Check(t, is.Equal(out, "sibling\nsibling\n1.10 flag 12\nkept"))
	p.try("docker", "history", "--no-trunc", p.agentImage("dev")).omits("hunter2")
}

func TestOneFailureLeavesTheOthersToBuild(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "images: {agent: {}, bad: {context: bad}, child: {context: child}}")
	p.writeDockerfile()
	p.write("bad/Dockerfile", "FROM "+base+"\nCOPY missing /\n")
	p.write("child/Dockerfile", "FROM bad\n")
	p.atVersion("1.0").build("agent")
	p.atVersion("1.1").harness("images", "build").exits(1).says("image bad:", "image child: not built, because bad failed")
	p.hasTags("1.0", "1.1")

	p.write("bad/Dockerfile", "FROM child\n")
	p.harness("images", "build").exits(2).says("circle")
}

func TestIndependentImagesBuildTogether(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "images: {a: {args: {ME: a, OTHER: b}}, b: {args: {ME: b, OTHER: a}}}")
	// Each build waits for the other's file in a shared cache, so they fail unless they run at the same time.
	p.write("Dockerfile", "FROM "+base+"\nARG ME\nARG OTHER\nRUN --mount=type=cache,id="+p.name+
		",target=/meet touch /meet/$ME; for i in $(seq 600); do test -e /meet/$OTHER && exit; sleep 0.1; done; false\n")
	assert.Check(t, is.Len(p.must("images", "build", "-q").lines(), 2))
}

func TestExtraTagsPinNothing(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("1.0").build("--tag", "latest", "--tag", p.name+"-elsewhere:first")
	p.atVersion("1.1").build("--tag", "latest")
	p.hasTags("1.1", "latest")
	assert.Check(t, !p.exists("image", p.name+"-elsewhere:first"))
	p.harness("images", "build", "--tag", "shop/UPPER:1").exits(2).says("--tag")
	assert.Check(t, is.Len(p.marks(), 0))
}

func TestJobsSpareEachOthersImages(t *testing.T) {
	p := parallel(t)
	// The build of 1.0 ends only once that of 1.1 has begun, and the other way round.
	p.write("Dockerfile", "FROM "+base+"\nARG ME\nARG OTHER\nRUN --mount=type=cache,id="+p.name+
		",target=/meet touch /meet/$ME; for i in $(seq 600); do test -e /meet/$OTHER && exit; sleep 0.1; done; false\n")
	older := p.atVersion("1.0").background("images", "build", "--build-arg", "ME=a", "--build-arg", "OTHER=b")
	p.atVersion("1.1").build("--build-arg", "ME=b", "--build-arg", "OTHER=a")
	older.wait().exits(0)
	assert.Check(t, is.Contains(p.atVersion("1.1").prune("-f")["agent:1.0"].Reason, "shares this engine"))
	p.atVersion("1.1").prune("-f", "--min-age", "0")
	p.hasTags("1.1")

	p.writeDockerfile()
	p.with("CI_JOB_ID=1").atVersion("2.0").build()
	p.with("CI_JOB_ID=2").atVersion("2.1").build()
	p.with("CI_JOB_ID=2").atVersion("2.2").build()
	p.hasTags("1.1", "2.0", "2.2")

	p.docker("network", "create", "--config-only", "--label", "harness.mark=hold", "--label", "harness.mark.version=2",
		"--label", "harness.mark.project="+p.name, "--label", "harness.mark.image-version=2.0", p.name+"-later")
	assert.Check(t, is.Contains(p.atVersion("2.2").prune("-f", "--min-age", "0")["agent:2.0"].Reason, "this release cannot read"))
	p.hasTags("2.0", "2.2")
}

func TestAVersionInDoubtIsNotSupersededAtOnce(t *testing.T) {
	t.Parallel()
	for first, second := range map[string]string{
		"1.0.0-rc10": "1.0.0-rc9", "v1.2.0-3-gdef5678": "v1.2.0", "1.2.0-gpu": "1.2.0", "1.2.0": "1.3.0-rc.1", "01.02.2026": "31.01.2026",
	} {
		p := newProject(t)
		p.writeDockerfile()
		p.atVersion(first).build()
		p.atVersion(second).build()
		p.hasTags(first, second)
	}
}

func TestEveryTagThatGoesIsNamed(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("1.0").build("-t", "a", "-t", "b", "-t", "c", "-t", "d")
	tags := []string{p.agentImage("1.0"), p.agentImage("a"), p.agentImage("b"), p.agentImage("c"), p.agentImage("d")}
	p.atVersion("1.1").build("--no-prune")
	p.atVersion("1.1").must("prune", "--dry-run").says(tags...)
	p.atVersion("1.1").must("images", "build").says(tags...)
	p.must("history", "--no-trunc").says(tags...)
	p.hasTags("1.1")
}

func TestFirstBuildsOfOneTagAtOnce(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		var builds []*process
		for range 6 {
			builds = append(builds, p.atVersion(version).background("images", "build", "-q", "--no-prune"))
		}
		for _, build := range builds {
			build.wait().exits(0)
		}
	}
	p.hasTags("1.0", "1.1", "1.2")
}
