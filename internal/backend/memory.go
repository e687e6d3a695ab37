package backend

import (
	"cmp"
	"fmt"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

const (
	// GrowthPeriod is how long after its start a container is expected to grow to its memory limit.
	GrowthPeriod = 90 * time.Second
	// assumedMemory is what a sandbox with no memory limit is assumed to need.
	assumedMemory = 1 << 30
)

// MemoryNeed is the memory to allow for a sandbox with this limit, which is zero for none.
func MemoryNeed(limit int64) int64 { return cmp.Or(limit, assumedMemory) }

// Memory is the host's memory, and how much of it all containers take, whoever's they are.
type Memory struct {
	Total int64
	Used  int64
	// Pending is what containers that have just started may still take.
	Pending int64
	// Started is true for the harness.id label of each sandbox that is counted above, or that has already ended.
	Started map[string]bool
}

// Free is what is left for one more sandbox.
func (m Memory) Free() int64 { return max(m.Total-m.Used-m.Pending, 0) }

// String shows how the free memory is worked out.
func (m Memory) String() string {
	text := fmt.Sprintf("%s is free: the engine has %s of memory, and containers use %s",
		units.Memory(m.Free()), units.Memory(m.Total), units.Memory(m.Used))
	if m.Pending > 0 {
		text += fmt.Sprintf("; another %s is reserved for containers that have just started", units.Memory(m.Pending))
	}
	return text
}
