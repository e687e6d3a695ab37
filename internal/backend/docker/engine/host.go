package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Host is the machine that the engine runs on, which may not be the client's machine.
type Host struct {
	system.Info

	engineTime time.Time
	readAt     time.Time
}

// ReadHost asks the engine about itself.
func ReadHost(ctx context.Context, api client.APIClient) (Host, error) {
	result, err := Call(ctx, api.Info, client.InfoOptions{})
	if err != nil {
		return Host{}, fmt.Errorf("reading the engine's information: %w", err)
	}
	engineTime, err := time.Parse(time.RFC3339Nano, result.Info.SystemTime)
	if err != nil {
		return Host{}, fmt.Errorf("reading the engine's clock: %w", err)
	}
	return Host{Info: result.Info, engineTime: engineTime, readAt: time.Now()}, nil
}

// Now returns the time on the engine's clock. It can lag a little, which is safe: things only look younger.
func (h Host) Now() time.Time { return h.engineTime.Add(time.Since(h.readAt)) }

// NanoCPUs returns the number of the engine's CPUs in billionths, the unit of a CPU limit.
func (h Host) NanoCPUs() int64 { return int64(h.NCPU) * units.NanoPerCPU }

// Summary returns what every back end knows of its host.
func (h Host) Summary() backend.Host { return backend.NewHost(h.Now(), h.NanoCPUs(), h.MemTotal) }

// ContainerdStore reports whether images live in containerd's store instead of the classic one.
func (h Host) ContainerdStore() bool {
	for _, pair := range h.DriverStatus {
		if pair == [2]string{"driver-type", "io.containerd.snapshotter.v1"} {
			return true
		}
	}
	return false
}

// Rootless reports whether the engine runs as an ordinary user.
func (h Host) Rootless() bool { return slices.Contains(h.SecurityOptions, "name=rootless") }

// DockerDesktop reports whether the engine runs in Docker Desktop's virtual machine.
func (h Host) DockerDesktop() bool { return strings.HasPrefix(h.OperatingSystem, "Docker Desktop") }

// WSL2 reports whether the engine runs in the Windows Subsystem for Linux, by itself or as a part of Docker Desktop.
func (h Host) WSL2() bool { return strings.Contains(h.KernelVersion, "microsoft-standard") }

// IsLocal reports whether the engine runs on this machine, so that its files and processes are the client's too.
// A unix socket alone does not prove that, because Docker Desktop and ssh tunnels also have one.
func (h Host) IsLocal(api client.APIClient) bool {
	name, _ := os.Hostname()
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	sameMachine := h.Name == name && h.KernelVersion == strings.TrimSpace(string(kernel))
	return sameMachine && strings.HasPrefix(api.DaemonHost(), "unix://")
}
