package images

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/client/ociindex"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestFlagsOverrideAnImagesOwnSettings(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch")
	spec := &f.project.Images[0]
	spec.Target, spec.Network = "final", "none"
	spec.Args = map[string]string{"OWN": "own", "BOTH": "own"}
	spec.ExtraHosts = []string{"own:192.0.2.1", "both:192.0.2.1"}
	spec.Contexts = map[string]string{"docker.io/library/assets:latest": f.dir}
	b := f.builder(BuildOptions{
		Pull: true, Network: "host", Platforms: []string{"linux/arm64"},
		Args:       map[string]string{"BOTH": "flag"},
		ProxyArgs:  map[string]string{"HTTP_PROXY": "proxy", "OWN": "proxy"},
		Labels:     map[string]string{"team": "a"},
		ExtraHosts: []string{"both:host-gateway"},
		Contexts:   map[string]string{"tools": "docker-image://debian"},
	})
	worker := gateway.WorkerInfo{Labels: map[string]string{
		"org.mobyproject.buildkit.worker.moby.host-gateway-ip": "192.0.2.9,2001:db8::9",
	}}
	options, err := b.frontendOptions(memoryGateway{workers: []gateway.WorkerInfo{worker}}, b.targets[0], true)
	assert.NilError(t, err)
	assert.DeepEqual(t, options, map[string]string{
		"filename": "Dockerfile", "target": "final", "platform": "linux/arm64",
		"no-cache": "", "image-resolve-mode": "pull", "force-network-mode": "host",
		"add-hosts":  "own=192.0.2.1,both=192.0.2.9,both=2001:db8::9",
		"label:team": "a", "label:harness.image.project": "shop",
		"build-arg:OWN": "own", "build-arg:BOTH": "flag", "build-arg:HTTP_PROXY": "proxy", "build-arg:HARNESS_VERSION": "2.0",
		"context:assets": "local:named-docker.io/library/assets:latest", "context:tools": "docker-image://debian",
	})
	assert.DeepEqual(t, b.targets[0].entitlements(), []string{"network.host"})
	assert.Equal(t, spec.Args["BOTH"], "own", "the caller's project was changed")

	_, err = b.frontendOptions(memoryGateway{}, b.targets[0], false)
	assert.ErrorIs(t, err, errNoGateway)
}

func TestExtraTags(t *testing.T) {
	f := newFixture(t, "agent", "FROM base", "base", "FROM scratch")
	tags := []string{"feature+x", "2.0", "example.com/agent"}
	b := f.builder(BuildOptions{Names: []string{"agent"}, Tags: tags})
	assert.DeepEqual(t, b.targets[0].tags, []string{"shop-base:2.0", "shop-base:feature_x"})
	assert.DeepEqual(t, b.targets[1].tags, []string{"shop-agent:2.0", "shop-agent:feature_x", "example.com/agent:latest"})

	_, err := f.newBuilder(BuildOptions{Tags: tags})
	assert.ErrorContains(t, err, "only one image can have")
	for _, tag := range []string{"Agent:1", "agent@" + digest.FromString("image").String()} {
		_, err := f.newBuilder(BuildOptions{Names: []string{"agent"}, Tags: []string{tag}})
		assert.Check(t, is.ErrorContains(err, "is not a tag"))
	}
}

func TestEachImageGetsItsOwnCache(t *testing.T) {
	type attrs = map[string]string
	for _, c := range []struct {
		kind        string
		given, want attrs
	}{
		{"registry", attrs{"ref": "localhost:5000/cache"}, attrs{"ref": "localhost:5000/cache:latest-agent"}},
		{"registry", attrs{"ref": "cache:main", "mode": "max"}, attrs{"ref": "cache:main-agent", "mode": "max"}},
		{"registry", attrs{"ref": ":cache"}, attrs{"ref": "shop-agent:cache"}},
		{"local", attrs{"dest": "cache"}, attrs{"dest": filepath.Join("cache", "agent")}},
		{"gha", nil, attrs{"scope": "buildkit-agent"}},
		{"s3", attrs{"name": "main"}, attrs{"name": "main-agent"}},
		{"inline", attrs{}, attrs{}},
	} {
		f := newFixture(t, "agent", "FROM scratch", "base", "FROM scratch")
		f.api.UseContainerdStore()
		given := []buildkit.CacheOptionsEntry{{Type: c.kind, Attrs: c.given}}
		want := buildkit.CacheOptionsEntry{Type: c.kind, Attrs: c.want}
		b := f.builder(BuildOptions{CacheTo: given, CacheFrom: given})
		assert.Check(t, is.DeepEqual(b.cacheExports(b.targets[0]), []buildkit.CacheOptionsEntry{want}))
		assert.Check(t, is.Contains(b.cacheImports(b.targets[0]), want))
	}
}

func TestASingleImageUsesTheCacheAsItIsGiven(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch")
	f.api.UseContainerdStore()
	given := []buildkit.CacheOptionsEntry{{Type: "registry", Attrs: map[string]string{"ref": "cache:main"}}}
	b := f.builder(BuildOptions{CacheTo: given, CacheFrom: given})
	assert.DeepEqual(t, b.cacheExports(b.targets[0]), given)
	assert.DeepEqual(t, b.cacheImports(b.targets[0]), given)
}

// addLayout makes an OCI layout with one image for each tag. An image's digest is that of its tag.
func (f *fixture) addLayout(name string, tags ...string) string {
	dir := filepath.Join(f.dir, name)
	assert.NilError(f, os.MkdirAll(dir, 0o755))
	for _, tag := range tags {
		image := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageManifest, Digest: digest.FromString(tag)}
		assert.NilError(f, ociindex.NewStoreIndex(dir).Put(image, ociindex.Tag(tag)))
	}
	return "oci-layout://" + dir
}

func TestALayoutIsAddressedByDigest(t *testing.T) {
	f := newFixture(t)
	several, single := f.addLayout("several", "latest", "v1"), f.addLayout("single", "only")
	open := func(source string) (namedContexts, error) {
		return openContexts(Spec{Contexts: map[string]string{"base": source}})
	}
	for source, tag := range map[string]string{
		several: "latest", several + ":v1": "v1", single: "only", several + ":v1@" + digest.FromString("v2").String(): "v2",
	} {
		contexts, err := open(source)
		assert.NilError(t, err)
		assert.Assert(t, is.Len(contexts.layouts, 1))
		for id := range contexts.layouts {
			assert.Check(t, is.Equal(contexts.options["context:base"], "oci-layout://"+id+"@"+digest.FromString(tag).String()))
		}
	}
	_, err := open(single + ":v1")
	assert.Check(t, is.ErrorContains(err, "has no image with the tag v1"))
	_, err = open(single + "-missing")
	assert.Check(t, is.ErrorIs(err, fs.ErrNotExist))
}

func TestWhatOnlyTheContainerdStoreCanDo(t *testing.T) {
	layout := newFixture(t).addLayout("layout", "latest")
	for cause, options := range map[string]BuildOptions{
		"cannot read an oci-layout://": {Contexts: map[string]string{"base": layout}},
		"an SBOM or provenance":        {SBOM: "true", Provenance: "mode=max"},
		"only an inline cache":         {CacheTo: []buildkit.CacheOptionsEntry{{Type: "local"}}},
		"only one platform":            {Platforms: []string{"linux/amd64", "linux/arm64"}},
	} {
		f := newFixture(t, "agent", "FROM scratch")
		_, err := f.newBuilder(options)
		assert.Check(t, is.ErrorContains(err, cause))

		pushed := options
		pushed.Builder, pushed.Push = remoteBuilder, true
		_, err = f.newBuilder(pushed)
		assert.Check(t, err)

		f.api.UseContainerdStore()
		_, err = f.newBuilder(options)
		assert.Check(t, err)
	}
}

type engine20 struct{ client.APIClient }

func (engine20) Ping(context.Context, client.PingOptions) (client.PingResult, error) {
	return client.PingResult{APIVersion: "1.41"}, nil
}

func TestNamedContextsOnAnOldEngineNeedASyntaxLine(t *testing.T) {
	f := newFixture(t, "plain", "FROM scratch", "syntax", "# syntax=docker/dockerfile:1\nFROM scratch")
	check := func(name string) error {
		b := f.builder(BuildOptions{Names: []string{name}, Contexts: map[string]string{"assets": f.dir}})
		b.api = engine20{f.api}
		return b.checkEngine(t.Context())
	}
	assert.ErrorContains(t, check("plain"), "image plain: named contexts need Docker Engine 23")
	assert.NilError(t, check("syntax"))
}

func TestAnImageThatLacksARequiredProgramIsNotPushed(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch\nENV PATH=/opt/bin")
	f.project.Images[0].Requires = []string{"git", "tar", "rg", "sh", "/srv/start"}
	files := map[string]fs.FileMode{
		"/opt/bin/git": 0o755, "/srv/start": 0o700, "/opt/bin/tar": 0o644, "/opt/bin/rg": fs.ModeDir | 0o755, "/bin/sh": 0o755,
	}
	b := f.builder(BuildOptions{Push: true})
	_, err := f.solve(b, b.targets[0], files)
	assert.ErrorContains(t, err, "it lacks tar, rg, sh, which it requires")

	b = f.builder(BuildOptions{})
	_, err = f.solve(b, b.targets[0], files)
	assert.NilError(t, err)
}

func TestABaseImageIsPinnedToItsNewestDigest(t *testing.T) {
	pinned, err := pinNewest(t.Context(), memoryGateway{}, "debian")
	assert.NilError(t, err)
	const ref = "docker.io/library/debian:latest"
	assert.Equal(t, pinned, ref+"@"+digest.FromString(ref).String())
}
