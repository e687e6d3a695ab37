// Package limits caps the CPU, memory and processes of a project's sandboxes.
package limits

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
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
func (c Caps) Resources() container.Resources { return containers.Resources(c.Limits()) }

// Limits returns the same values as a struct.
func (c Caps) Limits() sandbox.Limits {
	return sandbox.Limits{NanoCPUs: c[CPUs], MemoryBytes: c[Memory], PIDs: c[PIDs]}
}

// Of returns the caps that a container's settings amount to.
func Of(settings container.Resources) Caps { return OfLimits(containers.LimitsOf(settings)) }

// OfLimits returns the same values as a map, in which a resource with no limit is absent.
func OfLimits(limits sandbox.Limits) Caps {
	caps := Caps{CPUs: limits.NanoCPUs, Memory: limits.MemoryBytes, PIDs: limits.PIDs}
	maps.DeleteFunc(caps, func(_ Resource, value int64) bool { return value == 0 })
	return caps
}
