package provenance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// isolate removes the variables of git and of CI systems, and returns a directory that is in no repository.
func isolate(t *testing.T) string {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "GIT") || strings.HasPrefix(name, "CI_") {
			t.Setenv(name, "")
			assert.NilError(t, os.Unsetenv(name))
		}
	}
	dir := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	return dir
}

func TestLabelsComeFromGitFirst(t *testing.T) {
	dir := isolate(t)
	t.Setenv("GITHUB_SHA", "from-ci")
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput()
		assert.NilError(t, err, string(out))
		return strings.TrimSpace(string(out))
	}
	git("init")
	git("-c", "user.name=Tester", "-c", "user.email=tester@example.com", "commit", "--allow-empty", "-m", "First")
	git("remote", "add", "origin", "https://ci:made-up-token@example.com/shop.git")

	assert.DeepEqual(t, Labels(t.Context(), dir, "1.0"), map[string]string{
		ocispec.AnnotationVersion:  "1.0",
		ocispec.AnnotationRevision: git("rev-parse", "HEAD"),
		ocispec.AnnotationSource:   "https://example.com/shop",
	})
}

func TestLabelsWithoutARepository(t *testing.T) {
	dir := isolate(t)
	assert.DeepEqual(t, Labels(t.Context(), dir, "1.0"), map[string]string{ocispec.AnnotationVersion: "1.0"})

	t.Setenv("CI_COMMIT_SHA", "abc123")
	t.Setenv("CI_PROJECT_URL", "https://example.com/shop")
	assert.DeepEqual(t, Labels(t.Context(), dir, "1.0"), map[string]string{
		ocispec.AnnotationVersion:  "1.0",
		ocispec.AnnotationRevision: "abc123",
		ocispec.AnnotationSource:   "https://example.com/shop",
	})
}

func TestPublicURL(t *testing.T) {
	for remote, want := range map[string]string{
		"git@example.com:team/shop.git":                  "https://example.com/team/shop",
		"ssh://git@example.com:2222/shop.git":            "https://example.com/shop",
		"http://me:made-up@example.com:8080/shop?key=up": "http://example.com:8080/shop",
		"/home/me/shop":        "",
		"file:///home/me/shop": "",
		`C:\work\shop`:         "",
	} {
		assert.Check(t, is.Equal(publicURL(remote), want), remote)
	}
}

func TestJob(t *testing.T) {
	isolate(t)
	assert.Equal(t, Job(), "")

	t.Setenv("CI_JOB_ID", "7")
	assert.Equal(t, Job(), "gitlab/7")

	t.Setenv("GITHUB_RUN_ID", "42")
	t.Setenv("GITHUB_JOB", "test")
	t.Setenv("RUNNER_NAME", "runner-2")
	assert.Equal(t, Job(), "github/42/test/runner-2")
}
