package commands

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/moby/moby/api/types/image"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/inspect/imagelist"
	"github.com/docker-harness/docker-harness/internal/project"
)

// addBuiltImage adds a version of the image "agent", with the label and the history entry that a build gives it.
func (p *testProject) addBuiltImage(version string) string {
	tag := "shop-agent:" + version
	labels := sha256.Sum256([]byte("harness.image.project=shop"))
	stamp := fmt.Sprintf(`HARNESS {"format":1,"project":"shop","name":"agent","version":%q,"tags":[%q],"labels":"%x"}`,
		version, tag, labels[:8])
	return p.api.AddImage(dockertest.Image{
		Tags: []string{tag}, Labels: map[string]string{"harness.image.project": "shop"},
		History: []image.HistoryResponseItem{{CreatedBy: stamp}}, Created: time.Now().Add(-3 * time.Hour),
	})
}

func TestImagesListAndPrune(t *testing.T) {
	p := newTestProject(t, "images: {agent: {}}")
	p.write("Dockerfile", "FROM scratch\n")
	p.inTerminal(p.stdin).must("images", "ls").says("has no images yet")
	old := p.addBuiltImage("1.0")
	p.addBuiltImage("2.0")

	verdicts := map[string]images.Verdict{}
	for _, row := range jsonRows[imagelist.Row](p.must("images", "ls", "--format", "json")) {
		verdicts[row.Tag] = row.Verdict
		assert.Check(t, is.Equal(row.Stale != "", row.Tag == "2.0"), "only the current image is compared with the Dockerfile")
	}
	assert.DeepEqual(t, verdicts, map[string]images.Verdict{"1.0": images.Superseded, "2.0": images.Current})
	p.must("images", "ls").prints("shop-agent", "stale")
	p.must("images", "ls", "-q", "--no-trunc", "-f", "verdict=superseded", "-f", "name=agent").printsOnly(old)

	p.must("sandboxes", "prune", "-f")
	assert.Check(t, p.api.HasImage(old))
	p.must("images", "prune", "-f")
	assert.DeepEqual(t, p.api.ImageTags(), []string{"shop-agent:2.0"})
}

func TestImagesRef(t *testing.T) {
	p := newTestProject(t, "images: {agent: {}, base: {}}", "sandboxes: {image: agent}")
	p.must("images", "ref").printsOnly("shop-agent:2.0")
	p.must("--image-version", "3", "images", "ref", "base").printsOnly("shop-base:3")
	p.run("images", "ref", "busybox").exits(exitCannotStart).says("busybox")
}

func TestABuildThatFailsRemovesNothing(t *testing.T) {
	p := newTestProject(t, "images: {agent: {}}")
	p.write("Dockerfile", "FROM scratch\n")
	old := p.addBuiltImage("1.0")
	// The engine in memory has no BuildKit.
	result := p.run("images", "build", "-q", "--build-arg", "NODE=22", "--add-host", "db:192.0.2.1", "--tag", "latest",
		"--platform", "linux/amd64", "--cache-from", "type=gha", "--progress", "quiet")
	result.says("--cache-from type=gha is skipped").printsOnly()
	assert.Check(t, result.code != 0)
	assert.Check(t, p.api.HasImage(old))
}

func TestBuildPathsAreRelativeToTheDirectoryFlag(t *testing.T) {
	var options buildOptions
	options.Contexts, options.builder.CA = map[string]string{}, "ca.pem"
	assert.NilError(t, options.addContext("docs=docs"))
	assert.NilError(t, options.addContext("base=docker-image://busybox"))
	var err error
	options.SSH, err = parseSSHFlag("deploy=key")
	assert.NilError(t, err)

	dir := t.TempDir()
	options.resolvePaths((&app{global: project.Options{Dir: dir}}).path)
	assert.DeepEqual(t, options.Contexts, map[string]string{"docs": filepath.Join(dir, "docs"), "base": "docker-image://busybox"})
	assert.DeepEqual(t, options.SSH[0].Paths, []string{filepath.Join(dir, "key")})
	assert.Equal(t, options.builder.CA, filepath.Join(dir, "ca.pem"))
	assert.Equal(t, options.builder.Key, "")
}
