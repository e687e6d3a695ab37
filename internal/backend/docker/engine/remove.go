package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// RemoveContainer removes a container with its anonymous volumes. One that is gone,
// or that someone else removes at the same moment, counts as removed.
func RemoveContainer(ctx context.Context, api client.APIClient, id string, force bool) error {
	_, err := CallOn(Slow(ctx), api.ContainerRemove, id, client.ContainerRemoveOptions{RemoveVolumes: true, Force: force})
	if errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in progress") {
		return awaitRemoval(ctx, api, id)
	}
	return IgnoreNotFound(err)
}

// awaitRemoval returns once a container that is being removed is gone.
func awaitRemoval(ctx context.Context, api client.APIClient, id string) error {
	_, err := Do(ctx, func(ctx context.Context) (container.WaitResponse, error) {
		wait := api.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: container.WaitConditionRemoved})
		select {
		case err := <-wait.Error:
			return container.WaitResponse{}, err
		case result := <-wait.Result:
			if result.Error != nil && result.Error.Message != "" {
				return result, errors.New(result.Error.Message)
			}
			return result, nil
		}
	})
	return IgnoreNotFound(err)
}

// RemoveNetwork removes a network. The loser of a race to remove one gets any of
// several errors, so a failure counts only if the network is still there.
func RemoveNetwork(ctx context.Context, api client.APIClient, id string) error {
	_, err := CallOn(ctx, api.NetworkRemove, id, client.NetworkRemoveOptions{})
	if IgnoreNotFound(err) == nil {
		return nil
	}
	if _, lookup := CallOn(ctx, api.NetworkInspect, id, client.NetworkInspectOptions{}); errdefs.IsNotFound(lookup) {
		return nil
	}
	return err
}

// RemoveImage removes a tag, or an image by ID. It never forces, and leaves untagged parents alone.
func RemoveImage(ctx context.Context, api client.APIClient, ref string) error {
	_, err := CallOn(Slow(ctx), api.ImageRemove, ref, client.ImageRemoveOptions{})
	return IgnoreNotFound(err)
}

// IgnoreNotFound is for removals, where a thing that is already gone is a success.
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
