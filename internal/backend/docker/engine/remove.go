package engine

import (
	"context"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// RemoveContainer removes a container with its anonymous volumes. It succeeds if the container is already gone,
// or if someone else removes it at the same moment.
func RemoveContainer(ctx context.Context, api client.APIClient, id string, force bool) error {
	options := client.ContainerRemoveOptions{RemoveVolumes: true, Force: force}
	_, err := CallOn(Slow(ctx), api.ContainerRemove, id, options)
	if errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in progress") {
		return waitUntilRemoved(ctx, api, id)
	}
	return IgnoreNotFound(err)
}

// waitUntilRemoved returns once a container that is being removed is gone.
func waitUntilRemoved(ctx context.Context, api client.APIClient, id string) error {
	_, err := Do(ctx, func(ctx context.Context) (int, error) { return Wait(ctx, api, id, container.WaitConditionRemoved) })
	return IgnoreNotFound(err)
}

// IsGoing reports whether a container is known to be gone, or to be being removed.
func IsGoing(ctx context.Context, api client.APIClient, id string) bool {
	details, err := Inspect(ctx, api, id)
	return errdefs.IsNotFound(err) || err == nil && details.State.Status == container.StateRemoving
}

// RemoveNetwork removes a network. When two processes remove it at once, the slower one can get
// several different errors. So an error counts only if the network is still there.
func RemoveNetwork(ctx context.Context, api client.APIClient, id string) error {
	_, err := CallOn(ctx, api.NetworkRemove, id, client.NetworkRemoveOptions{})
	if IgnoreNotFound(err) == nil {
		return nil
	}
	_, inspectErr := CallOn(ctx, api.NetworkInspect, id, client.NetworkInspectOptions{})
	if errdefs.IsNotFound(inspectErr) {
		return nil
	}
	return err
}

// RemoveImage removes a tag, or an image by ID. It never forces, and leaves untagged parents alone.
func RemoveImage(ctx context.Context, api client.APIClient, ref string) error {
	_, err := CallOn(Slow(ctx), api.ImageRemove, ref, client.ImageRemoveOptions{})
	return IgnoreNotFound(err)
}

// IgnoreNotFound returns nil for a "not found" error, and any other error unchanged.
func IgnoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// DiskFull reports whether a request failed because the engine has no room to write.
func DiskFull(err error) bool {
	return err != nil && strings.Contains(err.Error(), "no space left on device")
}
