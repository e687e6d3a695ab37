package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/volume"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

// The labels of a volume in which a project's sandboxes share their downloads.
const (
	LabelCacheProject = "harness.cache.project"
	LabelCacheName    = "harness.cache.name"
)

// LabelVolumeProject is on each other named volume that the client creates for a project's sandbox.
const LabelVolumeProject = "harness.volume.project"

// HostPath returns the host's directory behind a mount, or "". A volume's options can make it a bind mount.
func HostPath(ctx context.Context, api client.APIClient, m container.MountPoint) (string, error) {
	if m.Type == mount.TypeBind {
		return m.Source, nil
	}
	if m.Type != mount.TypeVolume {
		return "", nil
	}
	result, err := CallOn(ctx, api.VolumeInspect, m.Name, client.VolumeInspectOptions{})
	if err != nil {
		return "", fmt.Errorf("inspecting volume %s: %w", m.Name, err)
	}
	if strings.Contains(result.Volume.Options["o"], "bind") {
		return result.Volume.Options["device"], nil
	}
	return "", nil
}

var generatedName = lazy.Regexp(`^[0-9a-f]{64}$`)

// AnonymousVolumes lists the volumes that a container did not ask for by name. The engine removes them with it.
func AnonymousVolumes(c *container.InspectResponse) []string {
	// If volumes come from another container, there is no way to tell whether that container asked for them by name.
	if len(c.HostConfig.VolumesFrom) > 0 {
		return nil
	}
	return notAskedForByName(c)
}

// PossiblyAnonymousVolumes lists the volumes of a container with --volumes-from that the engine may remove with it.
func PossiblyAnonymousVolumes(c *container.InspectResponse) []string {
	if len(c.HostConfig.VolumesFrom) == 0 {
		return nil
	}
	return notAskedForByName(c)
}

func notAskedForByName(c *container.InspectResponse) []string {
	var names []string
	for _, m := range c.Mounts {
		inBinds := slices.ContainsFunc(c.HostConfig.Binds, func(b string) bool { return strings.HasPrefix(b, m.Name+":") })
		inMounts := slices.ContainsFunc(c.HostConfig.Mounts, func(asked mount.Mount) bool { return asked.Source == m.Name })
		if m.Type == mount.TypeVolume && generatedName().MatchString(m.Name) && !inBinds && !inMounts {
			names = append(names, m.Name)
		}
	}
	return names
}

// MeasureVolumes lists all of the engine's volumes with their sizes, since it cannot measure only some.
// It tries again, because the engine fails if something goes during its walk or another walk is under way.
func MeasureVolumes(ctx context.Context, api client.APIClient) ([]volume.Volume, error) {
	for try := 1; ; try++ {
		result, err := Call(Slow(ctx), api.DiskUsage, client.DiskUsageOptions{Volumes: true, Verbose: true})
		_, silent := errors.AsType[TimeoutError](err)
		if err == nil || silent || try == 4 || parallel.Sleep(ctx, 500*time.Millisecond) != nil {
			return result.Volumes.Items, err
		}
	}
}

// RemoveVolume removes a volume, unless a container uses it.
func RemoveVolume(ctx context.Context, api client.APIClient, name string) error {
	_, err := CallOn(Slow(ctx), api.VolumeRemove, name, client.VolumeRemoveOptions{})
	if errdefs.IsConflict(err) {
		return nil
	}
	return IgnoreNotFound(err)
}
