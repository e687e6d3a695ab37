//go:build throwaway

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestCIExamplePassesActionlint(t *testing.T) {
	const version = "v1.7.12"
	p := parallel(t)
	tools := filepath.Join(repository, "bin", "tools", "actionlint-"+version)
	actionlint := filepath.Join(tools, "actionlint")
	if _, err := os.Stat(actionlint); err != nil {
		p.with("GOBIN="+tools).setUp("go", "install", "github.com/rhysd/actionlint/cmd/actionlint@"+version)
	}
	p.try(actionlint, ciExample("github-actions.yml")).exits(0)
}

// Each release is built by a runner that has no image and no build cache. A step that makes random bytes
// gives the same ones again only if it came from the cache that the release before it pushed.
func TestCIExamplesPublishAndReadTheirCache(t *testing.T) {
	e, p := alone(t)
	e.registry(p, lockedRegistry)
	const publishedBase = lockedRegistry + "/busybox:1"
	reader := e.project().logIn("hunter2")
	reader.docker("tag", base, publishedBase)
	reader.docker("push", publishedBase)

	p.write("harness.yaml", "project: shop\nversion: 0.1.0\nimages: {base: {context: base}, agent: {requires: [tar]}}\n")
	p.write("base/Dockerfile", "FROM "+publishedBase+"\nRUN head -c 16 /dev/urandom | base64 >/random\n")
	p.write("Dockerfile", "FROM base\nRUN head -c 16 /dev/urandom | base64 >>/random\nCOPY release /\n")
	runner := ciRunner{p, e}
	var first []string
	for _, release := range []struct {
		version string
		job     func(tag string)
	}{{"1.0.0", runner.gitHubJob}, {"1.1.0", runner.gitLabJob}, {"1.2.0", runner.gitHubJob}} {
		p.write("release", release.version+"\n")
		p.write("../docker/config.json", "{}")
		p.docker("system", "prune", "--all", "--force")
		release.job("v" + release.version)

		const published = lockedRegistry + "/acme/shop/shop-agent"
		reader.docker("rmi", published+":"+release.version)
		reader.docker("pull", published+":"+release.version)
		files := reader.try("docker", "run", "--rm", "--network", "none", published+":"+release.version, "cat", "/release", "/random").exits(0).lines()
		assert.Assert(t, is.Len(files, 3))
		assert.Check(t, is.Equal(files[0], release.version))
		if first == nil {
			first = files
		}
		assert.Check(t, is.DeepEqual(files[1:], first[1:]), "release %s did not come from the cache", release.version)
	}
	assert.Check(t, is.Contains(p.read("images.jsonl"), lockedRegistry+"/acme/shop/shop-base:1.1.0"))
}
