package images

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

var errFault = errors.New("a fault")

// freshness returns the result for the image "agent", with DIR in place of the project's directory.
func (f *fixture) freshness() string {
	f.Helper()
	result, err := Check(f.Context(), f.api, f.project, "agent")
	assert.NilError(f, err)
	return filepath.ToSlash(strings.ReplaceAll(result.String(), f.dir, "DIR"))
}

// builtProject has an image that uses every kind of input, and a stage that its target does not use.
func builtProject(t *testing.T) *fixture {
	f := newFixture(t, "agent", `FROM unused AS not-the-target
COPY unused.txt /
FROM base
ARG SOURCE=src
COPY $SOURCE /src
COPY --from=assets logo /
RUN --mount=source=mounted,target=/mounted true
`, "base", "FROM debian:12\nCOPY . /\n", "unused", "FROM scratch\nCOPY . /\n")
	for _, name := range []string{"agent/src/main.go", "agent/mounted", "agent/unused.txt", "assets/logo", "base/tool"} {
		f.write(name, "first")
	}
	f.write("agent/Dockerfile.dockerignore", "**/*.log")
	f.project.Images[0].Contexts = map[string]string{"assets": filepath.Join(f.dir, "assets")}
	f.api.AddImage(dockertest.Image{Tags: []string{"debian:12"}})
	f.build("agent")
	return f
}

func TestFreshness(t *testing.T) {
	const files, parentIsStale = string(OlderFiles) + ": ", string(StaleParent) + ": shop-base:2.0 was "
	write := func(name string) func(*fixture) { return func(f *fixture) { f.write(name, "second") } }
	addImage := func(spec dockertest.Image) func(*fixture) { return func(f *fixture) { f.api.AddImage(spec) } }
	remove := func(ref string) func(*fixture) {
		return func(f *fixture) {
			_, err := f.api.ImageRemove(f.Context(), ref, client.ImageRemoveOptions{})
			assert.NilError(f, err)
		}
	}
	for name, c := range map[string]struct {
		change func(*fixture)
		want   string
	}{
		"nothing":                     {func(*fixture) {}, string(UpToDate)},
		"a file that is not copied":   {write("agent/notes.txt"), string(UpToDate)},
		"an ignored file":             {write("agent/src/debug.log"), string(UpToDate)},
		"a file of an unused stage":   {write("agent/unused.txt"), string(UpToDate)},
		"a file of an unused sibling": {write("unused/new"), string(UpToDate)},
		"a copied file":               {write("agent/src/main.go"), files + "src/main.go in DIR/agent"},
		"a mounted file":              {write("agent/mounted"), files + "mounted in DIR/agent"},
		"a file of a named context":   {write("assets/logo"), files + "logo in DIR/assets"},
		"a file of a sibling":         {write("base/tool"), parentIsStale + files + "tool in DIR/base"},
		"the Dockerfile":              {write("agent/Dockerfile"), string(OlderDockerfile)},
		"a sibling's Dockerfile":      {write("base/Dockerfile"), string(OlderSibling) + ": base or unused"},
		"the version":                 {func(f *fixture) { f.project.Version = "3.0" }, string(Missing)},
		"the target":                  {func(f *fixture) { f.project.Images[0].Target = "other" }, string(OtherArgs)},
		"an argument": {
			func(f *fixture) { f.project.Images[0].Args = map[string]string{"A": "1"} }, string(OtherArgs),
		},
		"a file, seen from another checkout": {
			func(f *fixture) { f.project.CacheDir = ""; f.write("agent/mounted", "second") },
			files + "some of mounted, src in DIR/agent",
		},
		"a whole context, seen from another checkout": {
			func(f *fixture) { f.project.CacheDir = ""; f.write("base/tool", "second") },
			parentIsStale + files + "some in DIR/base",
		},
		"the sibling is built again": {func(f *fixture) { f.build("base") }, string(OlderParent) + ": shop-base:2.0"},
		"the sibling is removed": {
			remove("shop-base:2.0"), string(UnknownParent) + ": shop-base:2.0 is not on the engine",
		},
		"the base image is removed": {remove("debian:12"), string(UpToDate)},
		"a newer base image is pulled": {
			addImage(dockertest.Image{Tags: []string{"debian:12"}}), parentIsStale + string(OlderParent) + ": debian:12",
		},
		"the base image that BuildKit used is pulled": {
			addImage(dockertest.Image{
				Tags: []string{"debian:12"}, Digests: []string{"debian@" + digest.FromString("docker.io/library/debian:12").String()},
			}),
			string(UpToDate),
		},
		"something else takes the tag": {addImage(dockertest.Image{Tags: []string{"shop-agent:2.0"}}), string(BuiltElsewhere)},
	} {
		t.Run(name, func(t *testing.T) {
			f := builtProject(t)
			c.change(f)
			assert.Equal(t, f.freshness(), c.want)
		})
	}
}

func TestOtherLineEndingsDoNotMakeAnImageStale(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch\nENV A=1\n")
	f.build()
	f.write("agent/Dockerfile", "FROM scratch\r\nENV A=1\r\n")
	assert.Equal(t, f.freshness(), string(UpToDate))
}

func TestAParentThatIsPinnedByDigestCannotChange(t *testing.T) {
	f := newFixture(t, "agent", "FROM debian:12@"+digest.FromString("pinned").String())
	f.build()
	f.api.AddImage(dockertest.Image{Tags: []string{"debian:12"}})
	assert.Equal(t, f.freshness(), string(UpToDate))
}

func TestAnImageWhoseFilesWereNotRecordedIsNeitherStaleNorUpToDate(t *testing.T) {
	f := newFixture(t, "agent", "FROM scratch")
	f.api.AddImage(stamped(t, stamp{Version: "2.0", Recipe: f.builder(BuildOptions{}).targets[0].recipe}))
	freshness, err := Compare(t.Context(), f.api, f.project, "agent")
	assert.NilError(t, err)
	assert.Equal(t, freshness, Unrecorded)
	assert.Assert(t, !freshness.Stale())
}

func TestAnInputThatCannotBeReadIsAnError(t *testing.T) {
	check := func(change func(*fixture)) error {
		f := builtProject(t)
		change(f)
		_, err := Check(t.Context(), f.api, f.project, "agent")
		return err
	}
	remove := func(name string) func(*fixture) {
		return func(f *fixture) { assert.NilError(t, os.RemoveAll(filepath.Join(f.dir, name))) }
	}
	assert.Check(t, is.ErrorIs(check(remove("assets")), ErrUnreadableContext))
	assert.Check(t, is.ErrorContains(check(remove("base/Dockerfile")), "image base: cannot read its Dockerfile"))
	assert.Check(t, is.ErrorIs(check(func(f *fixture) { f.api.Fail("ImageHistory", errFault) }), errFault))
	for _, ref := range []string{"shop-agent:2.0", "shop-base:2.0", "debian:12"} {
		err := check(func(f *fixture) { f.api.Before("ImageInspect", failOn(ref, errFault)) })
		assert.Check(t, is.Error(err, "inspecting "+ref+": a fault"))
	}
}

// failOn makes a request fail for one object only.
func failOn(ref string, err error) dockertest.Hook {
	return func(_ context.Context, target string) error {
		if target == ref {
			return err
		}
		return nil
	}
}
