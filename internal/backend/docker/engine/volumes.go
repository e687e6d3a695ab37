package engine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// HostPath returns the host's directory behind a mount, or "". A volume can be a bind mount in disguise.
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

var generatedName = regexp.MustCompile(`^[0-9a-f]{64}$`)

// AnonymousVolumes lists the volumes that the engine removes with a container: those that it did not ask for by name.
func AnonymousVolumes(c *container.InspectResponse) []string {
	var names []string
	for _, m := range c.Mounts {
		byName := slices.ContainsFunc(c.HostConfig.Binds, func(bind string) bool { return strings.HasPrefix(bind, m.Name+":") }) ||
			slices.ContainsFunc(c.HostConfig.Mounts, func(asked mount.Mount) bool { return asked.Source == m.Name })
		// Of a volume that comes from another container, the description does not say how that one asked for it.
		if m.Type == mount.TypeVolume && generatedName.MatchString(m.Name) && !byName && len(c.HostConfig.VolumesFrom) == 0 {
			names = append(names, m.Name)
		}
	}
	return names
}

// RemoveVolume removes a volume, unless a container has it.
func RemoveVolume(ctx context.Context, api client.APIClient, name string) error {
	_, err := CallOn(Slow(ctx), api.VolumeRemove, name, client.VolumeRemoveOptions{})
	if errdefs.IsConflict(err) {
		return nil
	}
	return IgnoreNotFound(err)
}
