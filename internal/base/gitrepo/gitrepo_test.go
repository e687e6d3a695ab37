package gitrepo

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	assert.NilError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

func newRepository(t *testing.T) (Repository, string) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := filepath.Join(t.TempDir(), "services", "api")
	assert.NilError(t, os.MkdirAll(dir, 0o755))
	git(t, dir, "init", "-q", "-b", "main", "../..")
	r, found := Find(dir)
	assert.Assert(t, found && r.Below == "services/api")
	return r, dir
}

func TestOneAddressHasOneForm(t *testing.T) {
	for _, written := range []string{
		"https://example.com/acme/api.git", "https://ci:made-up-token@Example.com:8443/Acme/api/",
		"git@example.com:acme/api.git", "ssh://git@example.com:2222/acme/api", "example.com:/acme/api",
	} {
		assert.Check(t, is.Equal(Repository{}.normalise(written), "example.com/acme/api"), written)
	}
	for _, written := range []string{"/no/such/api", "file:///no/such/api/.git", "../api/"} {
		assert.Check(t, is.Equal(Repository{top: "/no/such/clone"}.normalise(written), "/no/such/api"), written)
	}
}

func FuzzNormalise(f *testing.F) {
	f.Add("example.com/acme/api")
	f.Fuzz(func(t *testing.T, place string) {
		const password = "made-up-token"
		if got := (Repository{}).normalise("https://ci:" + password + "@example.com/" + place); !strings.Contains(place, "\n") {
			assert.Assert(t, strings.HasPrefix(got, "example.com"), got)
		}
	})
}

func TestVersionsFollowTheCheckedOutCommit(t *testing.T) {
	r, dir := newRepository(t)
	first, err := r.FirstCommit(t.Context())
	assert.Check(t, first == "" && err == nil)
	commit := func(content string) string {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "file"), []byte(content), 0o644))
		git(t, dir, "add", "file")
		git(t, dir, "commit", "-qm", content)
		return git(t, dir, "rev-parse", "HEAD")
	}
	root := commit("one")
	commit("two")
	commit("three")
	git(t, dir, "checkout", "-q", "HEAD~1")

	first, err = r.FirstCommit(t.Context())
	assert.Check(t, first == root && err == nil)
	versions, err := r.Versions(t.Context(), "file")
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(versions, Versions{
		UpToHead:  map[string]bool{BlobID([]byte("one")): true, BlobID([]byte("two")): true},
		Elsewhere: map[string]bool{BlobID([]byte("three")): true},
	}))
}

func TestNoProgramFromTheRepositorysSettingsIsRun(t *testing.T) {
	r, dir := newRepository(t)
	for name, content := range map[string]string{"file": "one", ".gitattributes": "* diff=own filter=own"} {
		assert.NilError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	git(t, dir, "add", ".")
	git(t, dir, "commit", "-qm", "one")
	ran := filepath.Join(t.TempDir(), "ran")
	for _, key := range []string{"core.fsmonitor", "core.pager", "pager.log", "diff.external", "diff.own.textconv", "filter.own.clean"} {
		git(t, dir, "config", key, "touch "+ran)
	}
	_, firstErr := r.FirstCommit(t.Context())
	versions, err := r.Versions(t.Context(), "file")
	assert.Check(t, firstErr == nil && err == nil && len(versions.UpToHead) == 1)
	_, err = os.Stat(ran)
	assert.Check(t, is.ErrorIs(err, fs.ErrNotExist))
}
