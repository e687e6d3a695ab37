package probe

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/moby/moby/client"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Disk is the file system on which the engine keeps its data.
type Disk struct {
	Total, Free int64
	// Host is set on WSL2 and Docker Desktop, where the disk is a virtual one.
	Host *HostDisk
	// Minimum, if it is set, replaces the recommended minimum of free space.
	Minimum *int64
}

// minimumFree is the free space below which builds and sandboxes may fail: 2% of the disk, but from 5 to 20 GiB.
func (d Disk) minimumFree() int64 {
	if d.Minimum != nil {
		return *d.Minimum
	}
	return min(max(d.Total/50, 5<<30), 20<<30)
}

// HostIsFuller reports whether the host is known to have less free space than the engine's virtual disk.
func (d Disk) HostIsFuller() bool { return d.Host != nil && d.Host.Err == nil && d.Host.Free < d.Free }

// fullest returns the disk that would run out of space first.
func (d Disk) fullest() Disk {
	if d.HostIsFuller() {
		return Disk{Total: d.Host.Total, Free: d.Host.Free, Minimum: d.Minimum}
	}
	return d
}

// Available is how much more can be written: the smaller of the engine's free space and its host's.
func (d Disk) Available() int64 { return d.fullest().Free }

// Low reports whether the available space is below the minimum.
func (d Disk) Low() bool { return d.Available() < d.fullest().minimumFree() }

// String starts with the available space.
func (d Disk) String() string {
	own := describeSpace(d.Free, d.Total)
	minimum := fmt.Sprintf("at least %s should be free", units.Memory(d.fullest().minimumFree()))
	switch {
	case d.Host == nil:
		return fmt.Sprintf("%s on the engine's disk; %s", own, minimum)
	case d.Host.Err != nil:
		return fmt.Sprintf("%s on the engine's virtual disk; %s; that disk is a file on the host, "+
			"and the host's free space is not known: %v", own, minimum, d.Host.Err)
	}
	host := fmt.Sprintf("%s on the host's disk (%s)", describeSpace(d.Host.Free, d.Host.Total), d.Host.Dir)
	if d.HostIsFuller() {
		return fmt.Sprintf("%s, and %s on the engine's virtual disk, which is a file there; %s", host, own, minimum)
	}
	return fmt.Sprintf("%s on the engine's virtual disk, and %s, which holds it; %s", own, host, minimum)
}

func describeSpace(free, total int64) string {
	return units.Memory(free) + " free of " + units.Memory(total)
}

func (d Disk) withHost(api client.APIClient, host engine.Host) *Disk {
	d.Host = thisMachine().hostDisk(api.DaemonHost(), host)
	return &d
}

// EngineDisk returns the engine's disk as the container saw it, or nil if its image has no df.
func (r Reading) EngineDisk(api client.APIClient, host engine.Host) *Disk {
	// The classic store may give each container a quota, which is then all that its root shows.
	// The containerd store has no quotas, and may keep images on another disk than the engine's other data.
	seen := cmp.Or(r.data, r.root)
	if host.ContainerdStore() {
		seen = cmp.Or(r.root, r.data)
	}
	if seen == nil {
		return nil
	}
	return seen.withHost(api, host)
}

// LocalDisk measures the disk without a container. It returns nil unless the engine's data is in a known
// directory on this machine.
func LocalDisk(api client.APIClient, host engine.Host) *Disk {
	// The machine's own containerd keeps images and writable layers in a directory that the engine does not name.
	elsewhere := host.ContainerdStore() && host.Containerd != nil &&
		!strings.Contains(host.Containerd.Address, "/docker/containerd/")
	if !host.IsLocal(api) || elsewhere {
		return nil
	}
	usage, err := disk.Usage(host.DataDir(api))
	if err != nil {
		return nil
	}
	return Disk{Total: int64(usage.Total), Free: int64(usage.Free)}.withHost(api, host)
}

// MeasureDisk measures the engine's disk. It starts a container from one of the images if LocalDisk cannot do it.
func MeasureDisk(ctx context.Context, api client.APIClient, host engine.Host, project string, images []string) (Disk, error) {
	if local := LocalDisk(api, host); local != nil {
		return *local, nil
	}
	reading, err := Run(ctx, api, project, images, nil)
	seen := reading.EngineDisk(api, host)
	if seen == nil {
		return Disk{}, cmp.Or(err, engine.ErrNoShell)
	}
	return *seen, nil
}

// DescribeDisk returns a sentence about the free space. If minimum is set, it replaces the recommended one.
func DescribeDisk(ctx context.Context, api client.APIClient, host engine.Host, project string, images []string, minimum *int64) string {
	measured, err := MeasureDisk(ctx, api, host, project, images)
	if err != nil {
		return fmt.Sprintf("Free space is not known: %v", err)
	}
	if measured.Minimum = minimum; measured.Low() {
		return "Low on space: only " + measured.String()
	}
	return measured.String()
}
