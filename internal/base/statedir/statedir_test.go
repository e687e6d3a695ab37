//go:build unix

package statedir

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestPath(t *testing.T) {
	for name, c := range map[string]struct{ stateHome, home, want string }{
		"XDG_STATE_HOME comes first":           {"/state", "/home/me", "/state/docker-harness/file"},
		"without XDG_STATE_HOME":               {"", "/home/me", "/home/me/.local/state/docker-harness/file"},
		"a relative XDG_STATE_HOME is ignored": {"state", "/home/me", "/home/me/.local/state/docker-harness/file"},
		"without a home directory":             {"", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("XDG_STATE_HOME", c.stateHome)
			t.Setenv("HOME", c.home)
			assert.Equal(t, Path("file"), c.want)
		})
	}
}
