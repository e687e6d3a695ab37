package owner

import (
	"errors"
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"

	"github.com/docker-harness/docker-harness/sandbox"
)

func TestZombieIsDead(t *testing.T) {
	child := exec.Command("sleep", "60")
	assert.NilError(t, child.Start())
	label, err := Token(child.Process.Pid)
	assert.NilError(t, errors.Join(err, child.Process.Kill()))
	poll.WaitOn(t, func(poll.LogT) poll.Result {
		if Check(label, 0).State == sandbox.OwnerDead {
			return poll.Success()
		}
		return poll.Continue("not dead yet")
	})
	assert.ErrorContains(t, child.Wait(), "killed")
}

func TestStatOfAnOddName(t *testing.T) {
	start, err := parseStat("7 (a) Z (b) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0 0")
	assert.NilError(t, err)
	assert.Equal(t, start, "4242")
}
