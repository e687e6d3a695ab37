package probe

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Disk is the volume on which the engine keeps its data.
type Disk struct{ Total, Free int64 }

// floor is the free space under which builds and sandboxes are at risk: 2% of the volume, from 5 to 20 GiB.
func (d Disk) floor() int64 { return min(max(d.Total/50, 5<<30), 20<<30) }

// Low reports whether the free space is under the floor.
func (d Disk) Low() bool { return d.Free < d.floor() }

func (d Disk) String() string {
	return fmt.Sprintf("%s free of %s where the engine keeps its data; the floor is %s", units.Memory(d.Free), units.Memory(d.Total), units.Memory(d.floor()))
}

// LocalDisk needs no container, but is nil unless the engine's data is at a known place on this machine.
func LocalDisk(api client.APIClient, host engine.Host) *Disk {
	// The machine's own containerd keeps images and writable layers in a directory that the engine does not name.
	elsewhere := host.ContainerdStore() && host.Containerd != nil && !strings.Contains(host.Containerd.Address, "/docker/containerd/")
	if !host.IsLocal(api) || elsewhere {
		return nil
	}
	return statDisk(host.DockerRootDir)
}

// DescribeDisk says how the free space stands against the floor, from a container if the engine is elsewhere.
func DescribeDisk(ctx context.Context, api client.APIClient, host engine.Host, project string, images []string) string {
	disk := LocalDisk(api, host)
	if disk == nil {
		reading, err := Run(ctx, api, project, images, nil)
		if disk = reading.Disk; disk == nil {
			return fmt.Sprintf("Free space is not known: %v", cmp.Or(err, engine.ErrNoShell))
		}
	}
	if disk.Low() {
		return "Low on space: only " + disk.String()
	}
	return disk.String()
}
