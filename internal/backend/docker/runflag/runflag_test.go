package runflag

import (
	"path"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend"
)

func inProject(relative string) string { return path.Join("/project", relative) }

// A mount in harness.yaml is stored in its short form, and is read again for each sandbox.
func FuzzVolume(f *testing.F) {
	for _, seed := range []string{"./a:/b:ro,z", "/data", "login:~/.claude/", "name:~/../..", `C:\x:/y`, "aa:/b:", "::", "/:", "~:~", ".\x9a:/b:ro"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		m, err := Volume(written, inProject)
		if err != nil {
			return
		}
		assert.Assert(t, path.IsAbs(m.Destination) || strings.HasPrefix(m.Destination+"/", backend.Home+"/"))
		again, err := Volume(ShortForm(m), inProject)
		assert.NilError(t, err)
		assert.Equal(t, again, m)
	})
}

func FuzzPorts(f *testing.F) {
	for _, seed := range []string{"3000", "8080:80/udp", "[::1]::80", "0.0.0.0:1-2:3-4", "0:80", "1-65535", ":"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		ports, _ := Ports(written)
		assert.Assert(t, len(ports) <= MaxPorts)
		for _, p := range ports {
			assert.Assert(t, p.Port > 0 && p.HostIP.IsValid())
			assert.Assert(t, p.HostIP.IsLoopback() || strings.Count(written, ":") >= 2, "only an address that was written opens a port to others")
		}
	})
}

func TestMountResolvesARelativeSourceFromTheProject(t *testing.T) {
	m, err := Mount("type=bind,src=./notes,dst=/notes/,readonly", inProject)
	assert.NilError(t, err)
	assert.Check(t, m.Source == "/project/notes" && m.Destination == "/notes" && m.ReadOnly, m)
}
