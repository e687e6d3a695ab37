package git

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestPublicURL(t *testing.T) {
	for address, want := range map[string]string{
		"https://example.com/a.git":                "https://example.com/a.git",
		"https://token@example.com/a.git":          "https://example.com/a.git",
		"https://me:secret@example.com:8443/a?k=v": "https://example.com:8443/a",
		"https://me:sec/ret@example.com/a":         "",
		"https://me:12/34@example.com/a":           "",
		"ssh://git:secret@example.com/a":           "ssh://git@example.com/a",
		"git@example.com:team/a.git":               "git@example.com:team/a.git",
		"me:secret@example.com:a":                  "",
		"ext::ssh -i key host":                     "",
		"/srv/a.git":                               "",
		"file:///srv/a.git":                        "",
		`C:\src\a`:                                 "",
	} {
		assert.Check(t, is.Equal(PublicURL(address), want), address)
	}
}

func TestGitAcceptsEveryBranchName(t *testing.T) {
	for _, name := range []string{"a..b", "a.lock", "a.", ".a", "a/b", "a b~^:?*[\\", "@{1}", "a\xff", strings.Repeat("é", 300), "a.lock.", "a...lock"} {
		assert.Check(t, Repository{Dir: t.TempDir()}.Succeeds(t.Context(), "check-ref-format", "refs/heads/"+BranchOf(name)), name)
	}
}
