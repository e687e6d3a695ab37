package sandbox

import (
	"fmt"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Volume is an anonymous volume. It is removed with its sandbox, and what it holds cannot be got back.
type Volume struct {
	Name string
	// Destination is the path in the sandbox where it is mounted.
	Destination string
	// SizeBytes is nil if the size is not known.
	SizeBytes *int64 `json:",omitempty"`
	// Shared is set if another container was using it when it was measured. It then stays, and frees nothing.
	Shared bool `json:",omitempty"`
}

// String describes it for people, such as "volume /data (3f2a81c0d9be, 52.43MB)".
func (v Volume) String() string {
	size := "size unknown"
	if v.SizeBytes != nil {
		size = units.Disk(*v.SizeBytes)
	}
	if v.Shared {
		size += ", stays while another container uses it"
	}
	return fmt.Sprintf("volume %s (%.12s, %s)", text.EscapeLine(v.Destination), v.Name, size)
}
