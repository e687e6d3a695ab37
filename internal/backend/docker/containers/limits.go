package containers

import (
	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// defaultCPUPeriod is the kernel's, in microseconds.
const defaultCPUPeriod = 100_000

// Resources returns the settings that give a new container these limits. The memory limit includes swap.
func Resources(limits sandbox.Limits) container.Resources {
	settings := container.Resources{NanoCPUs: limits.NanoCPUs, Memory: limits.MemoryBytes, MemorySwap: limits.MemoryBytes}
	if limits.PIDs > 0 {
		settings.PidsLimit = &limits.PIDs
	}
	return settings
}

// LimitsOf returns the limits that a container's settings amount to.
func LimitsOf(settings container.Resources) sandbox.Limits {
	limits := sandbox.Limits{NanoCPUs: max(settings.NanoCPUs, 0), MemoryBytes: max(settings.Memory, 0)}
	if limits.NanoCPUs == 0 && settings.CPUQuota > 0 {
		limits.NanoCPUs = settings.CPUQuota * units.NanoPerCPU / CPUPeriod(settings)
	}
	if settings.PidsLimit != nil {
		limits.PIDs = max(*settings.PidsLimit, 0)
	}
	return limits
}

// CPUPeriod is the time, in microseconds, of which a container's CPU quota is a share.
func CPUPeriod(settings container.Resources) int64 {
	if settings.CPUPeriod > 0 {
		return settings.CPUPeriod
	}
	return defaultCPUPeriod
}
