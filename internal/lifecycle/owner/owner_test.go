package owner

import (
	"io/fs"
	"math"
	"os"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/sandbox"
)

func TestDeadNeedsProof(t *testing.T) {
	linux, mac := place{"host", "boot", "ns"}, place{host: "host"}
	machine := func(p place, whole bool) system {
		return system{
			place: p, wholeMachine: whole,
			uptime: func() (time.Duration, error) { return time.Hour, nil },
			started: func(pid int) (string, error) {
				return "100", map[int]error{2: errNoProcess, 3: fs.ErrPermission}[pid]
			},
		}
	}
	for name, c := range map[string]struct {
		judge system
		owner token
		age   time.Duration
		want  sandbox.OwnerState
	}{
		"alive":                 {machine(linux, true), token{linux, 1, "100"}, 0, sandbox.OwnerAlive},
		"alive, host renamed":   {machine(linux, true), token{place{"other", "boot", "ns"}, 1, "100"}, 0, sandbox.OwnerAlive},
		"alive, clock changed":  {machine(linux, true), token{linux, 1, "100"}, 1000 * time.Hour, sandbox.OwnerAlive},
		"gone":                  {machine(linux, true), token{linux, 2, "100"}, 0, sandbox.OwnerDead},
		"pid reused":            {machine(linux, true), token{linux, 1, "99"}, 0, sandbox.OwnerDead},
		"a restored snapshot":   {machine(linux, true), token{place{"other", "boot", "ns"}, 2, "100"}, 0, sandbox.OwnerUnknown},
		"hidden":                {machine(linux, true), token{linux, 3, "100"}, 0, sandbox.OwnerUnknown},
		"rebooted":              {machine(linux, true), token{place{"host", "old", "ns"}, 1, "100"}, 2 * time.Hour, sandbox.OwnerDead},
		"a clone of this VM":    {machine(linux, true), token{place{"host", "old", "ns"}, 2, "100"}, time.Minute, sandbox.OwnerUnknown},
		"judged in a container": {machine(linux, false), token{place{"host", "old", "ns"}, 2, "100"}, 2 * time.Hour, sandbox.OwnerUnknown},
		"another host":          {machine(linux, true), token{place{"other", "old", "ns"}, 2, "100"}, 2 * time.Hour, sandbox.OwnerUnknown},
		"another namespace":     {machine(linux, true), token{place{"host", "boot", "other"}, 2, "100"}, 0, sandbox.OwnerUnknown},
		"mac, alive":            {machine(mac, false), token{mac, 1, "100"}, 0, sandbox.OwnerAlive},
		"mac, pid reused":       {machine(mac, false), token{mac, 1, "99"}, 0, sandbox.OwnerDead},
		"another mac":           {machine(mac, false), token{place{host: "other"}, 2, "100"}, 0, sandbox.OwnerUnknown},
		"mac owner, on linux":   {machine(linux, true), token{mac, 2, "100"}, 2 * time.Hour, sandbox.OwnerUnknown},
	} {
		assert.Check(t, is.Equal(c.judge.check(c.owner, c.age).State, c.want), name)
	}
}

func TestThisProcessIsAlive(t *testing.T) {
	label, err := Token(os.Getpid())
	assert.NilError(t, err)
	assert.Equal(t, Check(label, 0).State, sandbox.OwnerAlive)
}

// Orchestrators store these labels, so the form has to stay readable.
func TestTheFormOfALabel(t *testing.T) {
	const label = "v1:4121:100:host:boot:ns"
	parsed, ok := parse(label)
	assert.Assert(t, ok)
	assert.Equal(t, parsed, token{place{"host", "boot", "ns"}, 4121, "100"})
	assert.Equal(t, parsed.String(), label)
	assert.Equal(t, Check("", 0).State, sandbox.OwnerNone)
}

func TestAProcessThatDoesNotExistHasNoToken(t *testing.T) {
	_, err := Token(math.MaxInt32)
	assert.ErrorIs(t, err, errNoProcess)
}

func TestMachineDoesNotRevealTheHostName(t *testing.T) {
	assert.Assert(t, is.Regexp(`^[0-9a-f]{16}$`, Machine()))
}

func FuzzCheck(f *testing.F) {
	for _, seed := range []string{"4121", "v1:1:2:a:b:c", "v1:-1:2:::", "v2:1:2:a:b:c", "v1:99999:1:::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, label string) {
		state := Check(label, 0).State
		assert.Assert(t, state == sandbox.OwnerUnknown || label == "", "a made-up label is %s", state)
	})
}
