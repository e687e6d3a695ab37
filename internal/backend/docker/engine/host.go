package engine

import (
	"context"
	"errors"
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
func (h Host) Summary() backend.Host {
	host := backend.NewHost(h.Now(), h.NanoCPUs(), h.MemTotal)
	host.IgnoresCPUs, host.IgnoresMemory, host.IgnoresPIDs = !h.CPUCfsQuota, !h.MemoryLimit, !h.PidsLimit
	return host
}

// ErrNoCgroups is the error of an engine that would answer with the whole machine's figures for each container.
var ErrNoCgroups = errors.New("the engine has no cgroups, so it cannot tell a container's processes from the rest of the machine")

// CheckMeasures returns ErrNoCgroups if the engine's figures on a container would be false.
func (h Host) CheckMeasures() error {
	if h.CgroupDriver == "none" {
		return ErrNoCgroups
	}
	return nil
}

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

// LocalhostForwarder names the product around the engine that lets containers reach the host's localhost. It is empty if
// there is none. Colima and Rancher Desktop are built on Lima, and are known by the names that they give their machines.
func (h Host) LocalhostForwarder() string {
	switch {
	case h.DockerDesktop():
		return "Docker Desktop"
	case h.OperatingSystem == orbStack:
		return orbStack
	case h.Name == "colima" || strings.HasPrefix(h.Name, "colima-"):
		return "Colima"
	case strings.HasPrefix(h.Name, "lima-"):
		return "Lima"
	}
	return ""
}

const orbStack = "OrbStack"

// MayJoinNetworks reports whether containers may be able to reach each other although they share no network.
func (h Host) MayJoinNetworks() bool { return h.OperatingSystem == orbStack }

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
