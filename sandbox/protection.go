package sandbox

import "time"

// Owner is the process that needs a sandbox. The sandbox is in use while its owner is alive.
type Owner struct {
	State OwnerState
	PID   int `json:",omitempty"`
	// Reason says how the state is known.
	Reason string
}

// OwnerState is what is known about an owner.
type OwnerState string

// The states of an owner. An owner is dead only if there is proof of that, and otherwise it is unknown.
const (
	OwnerNone    OwnerState = "none"
	OwnerAlive   OwnerState = "alive"
	OwnerDead    OwnerState = "dead"
	OwnerUnknown OwnerState = "unknown"
)

// Lease says that a sandbox is in use until a certain time. The zero Lease means that it has none.
type Lease struct {
	// TTL is the lease's length as it was written, such as "8h".
	TTL string
	// Ends is TTL after the last renewal, or else after the sandbox's creation.
	Ends time.Time
	// Err is why TTL cannot be read.
	Err error
}

// Active reports whether the lease protects its sandbox at the given time.
func (l Lease) Active(now time.Time) bool { return now.Before(l.Ends) }

// expired is false if there is no lease, or if it cannot be read.
func (l Lease) expired(now time.Time) bool { return !l.Ends.IsZero() && !l.Active(now) }

// Keep is a request to keep a sandbox even when nothing uses it.
type Keep struct {
	Reason string
	// Until is when the request ends. If it is zero, the request lasts until it is taken back.
	Until time.Time
	// IfFailed makes the request count only if the sandbox's command fails.
	IfFailed bool
}
