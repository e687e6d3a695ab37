package images

import (
	"testing"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"github.com/docker-harness/docker-harness/internal/base/seeded"
)

func TestSplitReference(t *testing.T) {
	for ref, want := range map[string][2]string{
		"debian":                 {"debian", ""},
		"localhost:5000/shop":    {"localhost:5000/shop", ""},
		"localhost:5000/shop:1":  {"localhost:5000/shop", "1"},
		"debian@sha256:abc":      {"debian", "sha256:abc"},
		"debian:12@sha256:abc":   {"debian:12", "sha256:abc"},
		"<none>:<none>":          {"<none>", "<none>"},
		"docker.io/library/a:v1": {"docker.io/library/a", "v1"},
	} {
		repository, tag := SplitReference(ref)
		assert.Check(t, is.Equal([2]string{repository, tag}, want))
	}
}

func TestThePartsOfAReference(t *testing.T) {
	pinned := digest.FromString("image").String()
	for ref, want := range map[string][3]string{
		"docker.io/library/debian:12": {"debian", "12", ""},
		"localhost:5000/shop":         {"localhost:5000/shop", "", ""},
		"[::1]:5000/my_shop:1":        {"[::1]:5000/my_shop", "1", ""},
		"my_team/shop:1@" + pinned:    {"my_team/shop", "1", pinned},
		"<none>:<none>":               {},
	} {
		assert.Check(t, is.Equal([3]string{repositoryOf(ref), tagOf(ref), pinnedDigest(ref)}, want))
	}
}

func TestFamiliar(t *testing.T) {
	assert.Equal(t, familiar("docker.io/library/debian:12"), "debian:12")
	assert.Equal(t, familiar("$NOT_EXPANDED"), "$NOT_EXPANDED")
}

func TestEveryVersionGivesAValidTag(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		tag := Tag(rapid.StringN(1, 30, -1).Draw(t, "version"))
		assert.Equal(t, reference.TagRegexp.FindString(tag), tag)
		assert.Equal(t, Tag(tag), tag)
	})
}
