package usage

import (
	"cmp"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Use is what a sandbox uses, with its limits. A figure that is not known, or a limit that is not set, is nil.
type Use struct {
	ID   string
	Name string
	// CPUPercent is a percentage of one core.
	CPUPercent        *float64 `json:",omitempty"`
	CPUs              *float64 `json:",omitempty"`
	MemoryBytes       *int64   `json:",omitempty"`
	MemoryLimitBytes  *int64   `json:",omitempty"`
	AnonBytes         *int64   `json:",omitempty"`
	FileCacheBytes    *int64   `json:",omitempty"`
	InactiveFileBytes *int64   `json:",omitempty"`
	PIDs              *int64   `json:",omitempty"`
	PIDsLimit         *int64   `json:",omitempty"`
	OOMKilled         bool
	// AtProcessLimit is set if it has so many processes that it can start no more.
	AtProcessLimit bool

	// summed is set if this is the sum of several containers.
	summed bool
	// quiet is set if the counters show that it has done nothing since the sample before.
	quiet bool
}

// sample is one reading of a sandbox's counters.
type sample struct {
	backend.Counters

	// started shows a restart. The CPU counter cannot, because it may already have passed its old value.
	started time.Time
}

func useOf(s sandbox.Sandbox, before, now sample) Use {
	use := Use{
		ID: s.ID, Name: s.Name, OOMKilled: now.MemoryKill, CPUs: UnlessZero(float64(s.Limits.NanoCPUs) / units.NanoPerCPU),
		MemoryLimitBytes: UnlessZero(s.Limits.MemoryBytes), PIDsLimit: UnlessZero(s.Limits.PIDs),
	}
	if now.Read.IsZero() {
		return use
	}
	if share, known := now.CPUShareSince(before.Counters); known && before.started.Equal(now.started) {
		use.CPUPercent = new(100 * share)
		use.quiet = now.CPU-before.CPU < quietCPU && now.DiskBytes == before.DiskBytes && now.PIDs == before.PIDs
	}
	use.MemoryBytes, use.PIDs, use.AtProcessLimit = UnlessZero(now.MemoryBytes), UnlessZero(now.PIDs), s.Limits.ProcessesExhausted(now.PIDs)
	use.AnonBytes, use.FileCacheBytes, use.InactiveFileBytes = now.AnonBytes, now.FileCacheBytes, now.InactiveFileBytes
	return use
}

// quietCPU is more than an init process uses to wake up between two samples, and less than it takes to start a program.
const quietCPU = 700 * time.Microsecond

// Quiet reports whether the sandbox has used next to no CPU time, and no disk, since the sample before.
// It is false if that is not known.
func (u Use) Quiet() bool { return u.quiet }

// UnlessZero returns nil for zero, which is how the engine writes "none".
func UnlessZero[T int64 | float64](figure T) *T {
	if figure == 0 {
		return nil
	}
	return &figure
}

// Add sums two uses, such as a sandbox's and its sidecar's. It keeps the first one's name and limits.
func (u Use) Add(other Use) Use {
	u.CPUPercent = sum(u.CPUPercent, other.CPUPercent)
	u.MemoryBytes = sum(u.MemoryBytes, other.MemoryBytes)
	u.PIDs = sum(u.PIDs, other.PIDs)
	u.AnonBytes, u.FileCacheBytes = sum(u.AnonBytes, other.AnonBytes), sum(u.FileCacheBytes, other.FileCacheBytes)
	u.InactiveFileBytes = sum(u.InactiveFileBytes, other.InactiveFileBytes)
	u.OOMKilled = u.OOMKilled || other.OOMKilled
	u.summed, u.quiet = true, u.quiet && other.quiet
	return u
}

func sum[T int64 | float64](a, b *T) *T {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}
