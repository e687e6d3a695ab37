package backend

import (
	"context"
	"time"
)

// Counters are the kernel's figures on a running sandbox at one moment.
type Counters struct {
	// Read is zero if there are no figures. It serves only to tell how far apart two readings are.
	Read time.Time
	CPU  time.Duration
	// MemoryBytes leaves out the inactive file cache, as docker stats does. It is zero if it is not known.
	MemoryBytes                                  int64
	AnonBytes, FileCacheBytes, InactiveFileBytes *int64
	PIDs                                         int64
	// DiskBytes is how much it has read from and written to disks.
	DiskBytes int64
	// MemoryKill is set if the counters show that a process was killed for lack of memory since the sandbox was started.
	MemoryKill bool
}

// CPUShareSince returns how much of one CPU was used since an earlier reading.
// That is not known if a reading is missing, or if a restart has reset the counter between them.
func (c Counters) CPUShareSince(earlier Counters) (share float64, known bool) {
	if earlier.Read.IsZero() || !c.Read.After(earlier.Read) || c.CPU < earlier.CPU {
		return 0, false
	}
	return float64(c.CPU-earlier.CPU) / float64(c.Read.Sub(earlier.Read)), true
}

// CounterReader reads one sandbox's counters again and again. After an error, it can only be closed.
type CounterReader interface {
	Read(ctx context.Context) (Counters, error)
	Close()
}
