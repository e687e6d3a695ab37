package probe

import (
	"os"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

type localSocket struct{ client.APIClient }

func (localSocket) DaemonHost() string { return "unix:///run/docker.sock" }

func TestLocalDiskIsNotThatOfASystemContainerd(t *testing.T) {
	name, err := os.Hostname()
	assert.NilError(t, err)
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	assert.NilError(t, err)
	host := engine.Host{Info: system.Info{
		Name: name, KernelVersion: strings.TrimSpace(string(kernel)), DockerRootDir: t.TempDir(),
		DriverStatus: [][2]string{{"driver-type", "io.containerd.snapshotter.v1"}},
	}}
	for address, known := range map[string]bool{"/var/run/docker/containerd/containerd.sock": true, "/run/containerd/containerd.sock": false} {
		host.Containerd = &system.ContainerdInfo{Address: address}
		assert.Equal(t, LocalDisk(localSocket{}, host) != nil, known, address)
	}
}
