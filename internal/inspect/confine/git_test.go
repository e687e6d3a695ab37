package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func finding(r Report, name Aspect) Finding {
	for _, f := range r.Findings {
		if f.Name == name {
			return f
		}
	}
	return Finding{}
}

// engineWithMounts has a stopped sandbox, in which /w is a checkout.
func engineWithMounts(binds ...string) *dockertest.Engine {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{
		Name: "box", Labels: map[string]string{"harness.project": "shop"}, State: container.StateExited,
		Config: container.Config{User: "1000"}, HostConfig: container.HostConfig{NetworkMode: "none", Binds: binds},
		Files: dockertest.Files{"/w": {Mode: fs.ModeDir}, "/w/.git": {Mode: fs.ModeDir}},
	})
	return api
}

func TestAWritableGitDirectoryIsAWarning(t *testing.T) {
	for binds, writable := range map[string]string{
		"/src/shop:/w": "/w/.git",
		"/src/shop:/w /src/shop/.git/hooks:/w/.git/hooks:ro": "/w/.git",
		"/src/shop:/w:ro /src/shop/.git:/w/.git":             "/w/.git",
		"/src/shop/.git/hooks:/h":                            "/h",
		"/src/shop/.git/config:/c":                           "/c",
		"/src/shop/.git/worktrees/fix:/t":                    "/t",
		"/src/shop.git:/bare":                                "/bare",
		"/home/dev/.gitconfig:/c":                            "/c",

		"/src/shop:/w:ro":                        "",
		"/src/shop:/w /src/shop/.git:/w/.git:ro": "",
		"/src/shop:/w empty:/w/.git":             "",
		"/src/shop/.git/objects:/o":              "",
		"/src/shop/.github:/g":                   "",
		"volume:/w":                              "",
	} {
		report := verify(t, engineWithMounts(strings.Fields(binds)...), "shop", "box")
		assert.Check(t, report.Confined(), "a warning does not change the exit code")
		if writable == "" {
			assert.Check(t, is.Equal(report.Summary(), "confined"), binds)
			continue
		}
		assert.Check(t, is.Equal(report.Summary(), "able to change what git runs on the host, with warnings (git)"), binds)
		assert.Check(t, is.Contains(finding(report, gitFiles).Detail, "write to "+writable+", and"), binds)
	}
}

func TestAMountThatCannotBeSearchedForGitIsAWarning(t *testing.T) {
	api := engineWithMounts("/src/shop:/w")
	api.Fail("ContainerStatPath", errors.New("broken"))
	git := finding(verify(t, api, "shop", "box"), gitFiles)
	assert.Equal(t, git.Status, Warn)
	assert.Check(t, is.Contains(git.Detail, "it is not known"))
}

func TestRepositoriesAreFoundInsideALocalMount(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{
		"clone/.git/HEAD", "worktree/.git", "bare/HEAD", "bare/objects/a", "bare/refs/a", "plain/HEAD", "a/b/c/d/.git/HEAD",
	} {
		assert.NilError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o755))
		assert.NilError(t, os.WriteFile(filepath.Join(top, name), nil, 0o644))
	}
	assert.DeepEqual(t, findGitPaths(t.Context(), top, filepath.Join(top, "a/b/c/d")),
		[]string{"a/b/c/d/.git", "bare", "clone/.git", "worktree/.git"})
	assert.Check(t, is.Len(findGitPaths(t.Context(), filepath.Join(top, "plain"), filepath.Join(top, "worktree")), 0))

	assert.NilError(t, os.Symlink("clone/.git", filepath.Join(top, "link")))
	assert.DeepEqual(t, findGitPaths(t.Context(), filepath.Join(top, "link"), ""), []string{"."})
}
