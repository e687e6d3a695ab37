//go:build throwaway

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
)

// A shared engine may rotate logs by default, and then no container can opt out.
func TestDoctorFindsASmallDiskAndGrowingLogs(t *testing.T) {
	t.Parallel()
	e := newThrowaway(t)
	e.shrinkDisk("300m")
	p := e.project().withBase()
	name := p.running("a")
	checks := p.doctor()
	p.checkStatus(checks["disk"], "warn", "free of 300MiB", "at least 5GiB", "prune")
	p.checkStatus(checks["logs"], "warn", name, "max-size")
}

// shrinkDisk restarts the engine on an empty file system of the given size, which only the engine's mount namespace
// sees.
func (e *throwaway) shrinkDisk(size string) {
	e.t.Helper()
	e.script("restart", e.name, size)
	e.script("base")
}

func TestDoctorFindsASocketWithoutPermission(t *testing.T) {
	p := parallel(t)
	dir, err := os.MkdirTemp("", "denied")
	assert.NilError(t, err)
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "sock"))
	assert.NilError(t, err)
	defer listener.Close()
	assert.NilError(t, os.Chmod(filepath.Join(dir, "sock"), 0o600))
	assert.NilError(t, os.Chmod(dir, 0o755))
	p.try("cp", plugin, dir).exits(0)

	cmd := p.with("DOCKER_HOST=unix://"+dir+"/sock", "DOCKER_CONFIG="+dir).command(filepath.Join(dir, "docker-harness"), "doctor")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	p.start(cmd).wait().exits(1).says("no permission", "usermod")
}
