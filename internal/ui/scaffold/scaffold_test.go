package scaffold

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestAnExistingFileIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	written, err := Write(dir, "harness.yaml", Project{Project: "first"})
	assert.NilError(t, err)
	assert.Check(t, written)
	written, err = Write(dir, "harness.yaml", Project{Project: "second"})
	assert.NilError(t, err)
	assert.Check(t, !written)

	content, err := os.ReadFile(filepath.Join(dir, "harness.yaml"))
	assert.NilError(t, err)
	assert.Check(t, is.Contains(string(content), `project: "first"`))
}

func TestWritingToAMissingDirectoryFails(t *testing.T) {
	_, err := Write(filepath.Join(t.TempDir(), "missing"), "harness.yaml", Project{})
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestValuesAreQuoted(t *testing.T) {
	build := &Build{Context: ".", Args: map[string]string{"A": "1\nlimits: {}"}, SSH: []string{"default", "a, b"}}
	content, err := Render("harness.yaml", Project{Project: "shop", Version: "1.10", Environment: Environment{Build: build}})
	assert.NilError(t, err)
	for _, line := range []string{`version: "1.10"`, `      "A": "1\nlimits: {}"`, `    ssh: ["default", "a, b"]`} {
		assert.Check(t, is.Contains(string(content), "\n"+line+"\n"))
	}
}

func TestFindAgent(t *testing.T) {
	for typed, want := range map[string]string{"Claude Code": "claude", "gemini-cli": "gemini", "open_code": "opencode"} {
		agent, err := FindAgent(typed)
		assert.Check(t, err)
		assert.Check(t, is.Equal(agent.Name, want))
	}
	_, err := FindAgent("other")
	assert.Error(t, err, `unknown agent "other": choose one of claude, codex, opencode, gemini`)
}
