//go:build throwaway

package e2e

import (
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestTheDemoBringsFourBranchesBackAndLeavesNothing(t *testing.T) {
	_, p := alone(t)
	everything := func() string {
		return p.try("sh", "-c", "docker ps -aq; docker images -aq; docker network ls -q; docker volume ls -q").exits(0).stdout
	}
	before := everything()
	p.setUp(filepath.Join(repository, "hack", "demo")).says("Fast-forward", "Removed 3 sandboxes", "failed with exit code 1", "-4: ")
	assert.Check(t, is.Equal(everything(), before))
}
