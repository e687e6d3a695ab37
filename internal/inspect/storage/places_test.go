package storage

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func checkCategories(t *testing.T, p places, want map[string]Category) {
	t.Helper()
	for file, category := range want {
		assert.Check(t, is.Equal(p.categoryOf(file), category), file)
	}
}

func TestTheDeepestPlaceDecides(t *testing.T) {
	checkCategories(t, newPlaces("/", nil, nil), map[string]Category{
		"/usr/bin/git":                            Other,
		"/tmp/a":                                  Scratch,
		"/tmpfile":                                Other,
		"/tmp/playwright_firefox_profile-1/a":     BrowserProfiles,
		"/tmp/playwright_notes":                   Scratch,
		"/root/.claude/settings.json":             State,
		"/root/.claude/projects/a":                Conversations,
		"/root/.claude/debug/a":                   Logs,
		"/home/dev/.npm/_cacache/a":               PackageStores,
		"/home/dev/.npm/_logs/a":                  Logs,
		"/home/dev/src/.npm/a":                    Other,
		"/home/dev/.cache/huggingface/token":      State,
		"/home/dev/.cache/huggingface/hub/models": ModelWeights,
	})
}

func TestEnvironmentVariablesMovePlaces(t *testing.T) {
	env := []string{"HOME=/tmp/home/", "CODEX_HOME=/var/tmp/codex", "XDG_DATA_HOME=tmp/data", "XDG_STATE_HOME=/"}
	checkCategories(t, newPlaces("", env, nil), map[string]Category{
		"/tmp/home/notes":          Other,
		"/tmp/home/.ssh/key":       State,
		"/tmp/home/.npm/a":         PackageStores,
		"/var/tmp/codex/auth.json": State,
		"/tmp/data/a":              Scratch,
		"/usr/a":                   Other,
	})
}

func TestProjectPathsOverrideTheTableButNotTheWorkingDirectory(t *testing.T) {
	paths := map[string]Category{"~/.npm": State, "/data/*/cache": BuildCaches, "/tmp/work": Scratch}
	checkCategories(t, newPlaces("tmp/work/", []string{"HOME=/opt/agent"}, paths), map[string]Category{
		"/root/.npm/a":      State,
		"/home/dev/.npm/a":  State,
		"/opt/agent/.npm/a": State,
		"/data/1/cache/a":   BuildCaches,
		"/data/1/a":         Other,
		"/tmp/work/a":       Workspace,
	})
}

func TestAProjectsPatternProtectsThePlacesThatItMatches(t *testing.T) {
	paths := map[string]Category{"/home/*/.npm": State, "/var/l*": Other, "/root/.s*": Scratch}
	checkCategories(t, newPlaces("", []string{"HOME=/home/dev"}, paths), map[string]Category{
		"/home/dev/.npm/a": State,
		"/var/log/a":       Other,
		"/root/.npm/a":     PackageStores,
		"/root/.stuff/a":   Scratch,
		"/root/.ssh/key":   State,
	})
}
