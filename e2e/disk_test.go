//go:build throwaway

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"
)

func TestPruneFreesAFullDisk(t *testing.T) {
	t.Parallel()
	e := newThrowaway(t)
	e.shrinkDisk("100m")
	p := e.project()
	p.writeDockerfile()
	p.atVersion("1.0").build()
	kept := p.created("kept", base)
	p.must("sandboxes", "keep", kept)
	p.created("small", base, "-v", "/data")
	p.running("hog", p.deadOwner()...)
	p.docker("exec", p.container("hog"), "sh", "-c", "cat /dev/zero >/fill; true")

	p.write("Dockerfile", "FROM "+base+"\nRUN head -c 1000000 /dev/zero >/file")
	failed := p.atVersion("1.1").harness("images", "build").says("no space left")
	assert.Check(t, failed.code != 0)
	assert.Check(t, p.exists("image", p.agentImage("1.0")))
	p.checkVerdict(p.sandboxes("--min-age", "0")["kept"], "kept")
	p.checkStatus(p.atVersion("1.0").doctor()["disk"], "warn", "prune")

	// The first pass frees the disk, but the engine may have had no room to record all of it.
	p.atVersion("1.0").harness("prune", "-f", "--min-age", "0").says("Removed")
	p.atVersion("1.0").must("prune", "-f", "--min-age", "0")
	p.hasOnly("kept")
	p.atVersion("1.1").build()
}

func TestAStateDirectoryThatCannotBeWritten(t *testing.T) {
	p := parallel(t).withBase()
	state := filepath.Join(p.home, "state")
	assert.NilError(t, os.Mkdir(state, 0o700))
	for cause, mount := range map[string]string{
		"read-only file system": `mount -t tmpfs -o ro tmpfs "$0"`,
		"no space left":         `mount -t tmpfs -o size=4k tmpfs "$0" && echo >"$0/fill"`,
	} {
		confined := func(args ...string) result {
			return p.try("unshare", append([]string{"--mount", "sh", "-c", mount + ` && exec "$@"`, state, plugin}, args...)...)
		}
		p.created("a", base)
		confined("prune", "-f", "--min-age", "0").exits(1).says("Removed 1 sandbox", "history was not written", "XDG_STATE_HOME", cause)
		confined("run", "sh", "-c", "exit 7").exits(7).says("Warning", cause)
		confined("history").exits(0)
		p.hasOnly()
	}
}
