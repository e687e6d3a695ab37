package backend

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

func TestASearchThatFailedIsNoProofThatThereIsNoWork(t *testing.T) {
	for find, succeeds := range map[string]bool{
		`exit 0`: true,
		`echo "find: /root: Permission denied" >&2; exit 1`:                      true,
		`echo "find: cannot fork: Resource temporarily unavailable" >&2; exit 1`: false,
		`exit 1`:     false,
		`kill -9 $$`: false,
	} {
		dir := t.TempDir()
		assert.NilError(t, os.WriteFile(filepath.Join(dir, "find"), []byte("#!/bin/sh\n"+find), 0o755))
		words := FindCommand("")
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Env = []string{"PATH=" + dir}
		assert.Check(t, (cmd.Run() == nil) == succeeds, find)
	}
}
