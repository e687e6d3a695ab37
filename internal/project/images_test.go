package project

import (
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/images"
)

const agentWithEveryKey = `images:
  agent:
    context: agent
    target: final
    args: {NODE: 22}
    secrets: ["id=npm,env=TOKEN", "id=key,src=key.pem"]
    ssh: [default, work=id_work]
    contexts: {docs: docs, web: "https://me:hunter2@example.org/web.git"}
    network: none
    extra-hosts: ["db:192.0.2.1"]
    requires: [git]
    keep: 2
`

func TestImageProjectHasEveryKeyOfAnImage(t *testing.T) {
	p := shop(t, agentWithEveryKey)
	inRoot := func(path string) string { return filepath.Join(p.Root, path) }
	assert.DeepEqual(t, p.ImageProject().Images, []images.Spec{{
		Name: "agent", Repository: "shop-agent", Context: inRoot("agent"), Dockerfile: inRoot("agent/Dockerfile"),
		Target: "final", Args: map[string]string{"NODE": "22"},
		Secrets:  []images.Secret{{ID: "npm", Env: "TOKEN"}, {ID: "key", File: inRoot("key.pem")}},
		SSH:      []images.SSH{{ID: "default"}, {ID: "work", Paths: []string{inRoot("id_work")}}},
		Contexts: map[string]string{"docs": inRoot("docs"), "web": "https://me:hunter2@example.org/web.git"},
		Network:  "none", ExtraHosts: []string{"db:192.0.2.1"}, Requires: []string{"git"}, Keep: 2,
	}})
}

func TestSandboxImage(t *testing.T) {
	const two = "images: {base: {}, tools: {}}\n"
	for _, test := range []struct{ lines, name, ref, buildAs, err string }{
		{lines: "images: {base: {}}", ref: "shop-base:1", buildAs: "base"},
		{lines: "images: {base: {}, agent: {}}", ref: "shop-agent:1", buildAs: "agent"},
		{lines: two + "sandboxes: {image: tools}", ref: "shop-tools:1", buildAs: "tools"},
		{lines: two + "sandboxes: {image: tools}", name: "base", ref: "shop-base:1", buildAs: "base"},
		{lines: two, name: "shop-tools:1", ref: "shop-tools:1", buildAs: "tools"},
		{lines: two, name: "shop-tools:0", ref: "shop-tools:0"},
		{lines: two, name: "Not One", err: "is not an image"},
		{lines: two, err: "several images (base, tools)"},
		{lines: "network: {allow: []}", err: images.ErrNoImages.Error()},
	} {
		ref, buildAs, err := shop(t, test.lines).SandboxImage(test.name)
		assert.Check(t, is.Equal(ref, test.ref), test)
		assert.Check(t, is.Equal(buildAs, test.buildAs), test)
		if test.err == "" {
			assert.Check(t, err, test)
		} else {
			assert.Check(t, is.ErrorContains(err, test.err), test)
		}
	}
}

func TestProbeImagesStartWithTheSandboxImage(t *testing.T) {
	for lines, want := range map[string][]string{
		"images: {base: {}, agent: {}}":                  {"shop-agent:1", "shop-base:1"},
		"images: {base: {}, tools: {}}":                  {"shop-base:1", "shop-tools:1"},
		"images: {base: {}}\nsandboxes: {image: debian}": {"debian", "shop-base:1"},
	} {
		assert.Check(t, is.DeepEqual(shop(t, lines).ProbeImages(), want), lines)
	}
}

func TestTheProxyIsBuiltOnlyForAnAllowlistWithNoProxyImage(t *testing.T) {
	for lines, want := range map[string]struct {
		reference string
		images    int
	}{
		"":                     {"", 0},
		"network: {allow: []}": {"shop-network-proxy:1", 1},
		"network: {allow: [], proxy-image: squid}": {"squid", 0},
	} {
		p := shop(t, lines)
		assert.Check(t, is.Equal(p.ProxyReference(), want.reference), lines)
		assert.Check(t, is.Len(p.ImageProject().Images, want.images), lines)
		assert.Check(t, is.Len(p.References(), 0), lines)
	}
}

func TestImageProjectReadsOtherCheckouts(t *testing.T) {
	root, other, broken := newRoot(t, "project: shop\nversion: 1"), newRoot(t, "version: 2"), newRoot(t, "version: [")
	writeFile(t, filepath.Join(root, ".git/worktrees/other/gitdir"), filepath.Join(other, ".git"))
	checkouts := mustLoad(t, Options{Dir: root, ImageVersion: "9"}).ImageProject().Checkouts

	assert.Check(t, is.Equal(checkouts.Own(), images.Checkout{Dir: root, Version: "1"}))
	assert.Check(t, is.DeepEqual(checkouts.Worktrees(), []images.Checkout{{Dir: other, Version: "2"}}))
	assert.Check(t, is.Equal(checkouts.Read(other), images.Checkout{Dir: other, Version: "2"}))
	assert.Check(t, is.ErrorContains(checkouts.Read(broken).Err, "harness.yaml:1"))
}
