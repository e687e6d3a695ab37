package images

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func (f *fixture) buildOrder(options BuildOptions) (names []string) {
	for _, t := range f.builder(options).targets {
		names = append(names, t.Name)
	}
	return names
}

func TestSiblingsAreBuiltFirst(t *testing.T) {
	f := newFixture(t,
		"agent", "FROM node\nCOPY --from=tools / /",
		"tools", "ARG HARNESS_VERSION\nFROM docker.io/library/shop-node:$HARNESS_VERSION",
		"node", "FROM node",
		"other", "FROM shop-node:1.0")
	f.project.Images = append(f.project.Images, Spec{Name: "proxy", Repository: "shop-proxy", Embedded: "FROM node"})

	assert.DeepEqual(t, f.buildOrder(BuildOptions{}), []string{"node", "tools", "agent", "other"})
	assert.DeepEqual(t, f.buildOrder(BuildOptions{Names: []string{"tools"}}), []string{"node", "tools"})
	assert.DeepEqual(t, f.buildOrder(BuildOptions{Names: []string{"other", "proxy"}}), []string{"other", "proxy"})
	replaced := BuildOptions{Names: []string{"agent"}, Contexts: map[string]string{"tools": "docker-image://debian"}}
	assert.DeepEqual(t, f.buildOrder(replaced), []string{"node", "agent"})
}

func TestImagesThatBuildOnEachOtherAreRefused(t *testing.T) {
	f := newFixture(t, "one", "FROM two", "two", "FROM scratch\nCOPY --from=one / /")
	_, err := f.newBuilder(BuildOptions{})
	assert.ErrorIs(t, err, ErrCircle)
	assert.ErrorContains(t, err, "one -> two -> one")
}

func TestFindExplainsAnUnknownName(t *testing.T) {
	project := newFixture(t, "agent", "", "base", "").project
	_, err := project.Find("other")
	assert.Check(t, is.Error(err, `no such image: "other" (the project has agent, base)`))
	_, err = project.Find(".")
	assert.Check(t, is.ErrorContains(err, `"." is a path`))
	_, err = Project{}.Find("agent")
	assert.Check(t, is.ErrorIs(err, ErrNoImages))
}

func TestHints(t *testing.T) {
	for dockerfile, want := range map[string][]Hint{
		"FROM shop-base":                       {{"agent", "shop-base", "base"}},
		"FROM shop-base:2.0":                   {{"agent", "shop-base:2.0", "base"}},
		"ARG V=1.0\nFROM library/shop-base:$V": {{"agent", "library/shop-base:1.0", "base"}},
		"FROM base":                            nil,
		"FROM shop-agent:1.0":                  nil,
		"FROM example.com/shop-base":           nil,
		"ARG HARNESS_VERSION\nFROM shop-base:$HARNESS_VERSION": nil,
	} {
		f := newFixture(t, "agent", dockerfile, "base", "FROM scratch")
		f.project.Images = append(f.project.Images, Spec{Name: "unreadable", Repository: "shop-unreadable"})
		assert.Check(t, is.DeepEqual(Hints(f.project), want), dockerfile)
	}
	assert.Check(t, is.Contains(Hint{"agent", "shop-base", "base"}.String(), `write "FROM base"`))
}
