// Package limits caps the CPU, memory and processes of a project's sandboxes.
package limits

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Resource is something that can be capped.
type Resource string

// The resources. CPUs are counted in billionths, and Memory in bytes with swap included.
const (
	CPUs   Resource = "cpus"
	Memory Resource = "memory"
	PIDs   Resource = "pids"
)

// Resources lists them in the order in which they are shown.
func Resources() []Resource { return []Resource{CPUs, Memory, PIDs} }

// Caps holds a cap for some resources. A resource that is absent has none.
type Caps map[Resource]int64

// Parse reads a cap as people type it, and refuses one too small to run anything.
func (r Resource) Parse(s string) (int64, error) {
	parse, least := units.ParseCount, int64(1)
	switch r {
	case CPUs:
		parse, least = units.ParseCPUs, units.NanoPerCPU/10
	case Memory:
		parse, least = units.ParseMemory, 32<<20
	case PIDs:
	}
	value, err := parse(s)
	if err == nil && value < least {
		return 0, fmt.Errorf("%q is below the least cap, %s", strings.TrimSpace(s), r.Format(least))
	}
	return value, err
}

// Format writes a cap for people.
func (r Resource) Format(value int64) string {
	switch {
	case value == 0:
		return "none"
	case r == CPUs:
		return units.CPUs(value)
	case r == Memory:
		return units.Memory(value)
	}
	return strconv.FormatInt(value, 10)
}

// String writes caps as "cpus 2, memory 4GiB".
func (c Caps) String() string {
	var parts []string
	for _, r := range Resources() {
		if c[r] != 0 {
			parts = append(parts, fmt.Sprintf("%s %s", r, r.Format(c[r])))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}

// Resources returns the settings that give a new container these caps.
func (c Caps) Resources() container.Resources {
	settings := container.Resources{NanoCPUs: c[CPUs], Memory: c[Memory], MemorySwap: c[Memory]}
	if c[PIDs] > 0 {
		settings.PidsLimit = new(c[PIDs])
	}
	return settings
}

// Of returns the caps that a container's settings amount to.
func Of(settings container.Resources) Caps {
	caps := Caps{}
	if settings.NanoCPUs > 0 {
		caps[CPUs] = settings.NanoCPUs
	} else if settings.CPUQuota > 0 {
		caps[CPUs] = settings.CPUQuota * units.NanoPerCPU / period(settings)
	}
	if settings.Memory > 0 {
		caps[Memory] = settings.Memory
	}
	if settings.PidsLimit != nil && *settings.PidsLimit > 0 {
		caps[PIDs] = *settings.PidsLimit
	}
	return caps
}

// period is the span, in microseconds, that a CPU quota is a share of.
func period(settings container.Resources) int64 {
	if settings.CPUPeriod > 0 {
		return settings.CPUPeriod
	}
	return 100_000
}
