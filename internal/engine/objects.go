package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// Containers lists containers in every state that have all the labels, each KEY or KEY=VALUE.
func Containers(ctx context.Context, api client.APIClient, labels ...string) ([]container.Summary, error) {
	return ContainersWhere(ctx, api, Labelled(labels...))
}

// ContainersWhere lists the containers in every state that pass the filters.
func ContainersWhere(ctx context.Context, api client.APIClient, filters client.Filters) ([]container.Summary, error) {
	list, err := Call(ctx, api.ContainerList, client.ContainerListOptions{All: true, Filters: filters})
	if err != nil {
		return nil, fmt.Errorf("listing containers: %w", err)
	}
	return list.Items, nil
}

// Labelled is a filter for objects that have all the labels.
func Labelled(labels ...string) client.Filters {
	if len(labels) == 0 {
		return nil
	}
	return client.Filters{}.Add("label", labels...)
}

// Name is a container's own name. The others in the list are aliases of links.
func Name(c container.Summary) string {
	for _, name := range c.Names {
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}

// Inspect reads a container, and promises that its State, Config and HostConfig are there.
func Inspect(ctx context.Context, api client.APIClient, id string) (*container.InspectResponse, error) {
	return inspect(ctx, api, id, client.ContainerInspectOptions{})
}

// InspectSized is Inspect with the size of the writable layer, which the engine walks to find.
func InspectSized(ctx context.Context, api client.APIClient, id string) (*container.InspectResponse, error) {
	return inspect(Slow(ctx), api, id, client.ContainerInspectOptions{Size: true})
}

// WritableBytes reads the size that InspectSized asked for, or is nil if it is not known.
// Engines leave out a size of zero, and give -1 when they could not find it.
func WritableBytes(c *container.InspectResponse) *int64 {
	switch {
	case c.SizeRw == nil:
		return new(int64(0))
	case *c.SizeRw < 0:
		return nil
	}
	return c.SizeRw
}

func inspect(ctx context.Context, api client.APIClient, id string, options client.ContainerInspectOptions) (*container.InspectResponse, error) {
	result, err := CallOn(ctx, api.ContainerInspect, id, options)
	if err != nil {
		return nil, err
	}
	c := result.Container
	if c.State == nil || c.Config == nil || c.HostConfig == nil {
		return nil, errors.New("the engine's description of it is incomplete")
	}
	return &c, nil
}

// Images lists every image, untagged parents too. It tries again on "not found",
// with which the containerd store fails the whole list when an image goes while it is being made.
func Images(ctx context.Context, api client.APIClient) ([]image.Summary, error) {
	for try := 1; ; try++ {
		list, err := Call(ctx, api.ImageList, client.ImageListOptions{All: true})
		if err == nil {
			return list.Items, nil
		}
		if try == 10 || !strings.Contains(err.Error(), "not found") && !strings.Contains(err.Error(), "does not exist") {
			return nil, fmt.Errorf("listing images: %w", err)
		}
	}
}

// InspectImage reads an image by reference or ID.
func InspectImage(ctx context.Context, api client.APIClient, ref string) (image.InspectResponse, error) {
	result, err := Do(ctx, func(ctx context.Context) (client.ImageInspectResult, error) {
		return api.ImageInspect(ctx, ref)
	})
	return result.InspectResponse, err
}

// ImageHistory reads an image's history, newest entry first.
func ImageHistory(ctx context.Context, api client.APIClient, ref string) ([]image.HistoryResponseItem, error) {
	result, err := Do(ctx, func(ctx context.Context) (client.ImageHistoryResult, error) {
		return api.ImageHistory(ctx, ref)
	})
	return result.Items, err
}

// RemoveContainer removes a container with its anonymous volumes. One that is gone,
// or that someone else removes at the same moment, counts as removed.
func RemoveContainer(ctx context.Context, api client.APIClient, id string, force bool) error {
	_, err := CallOn(Slow(ctx), api.ContainerRemove, id, client.ContainerRemoveOptions{RemoveVolumes: true, Force: force})
	if errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in progress") {
		return AwaitRemoval(ctx, api, id)
	}
	return IgnoreNotFound(err)
}

// AwaitRemoval returns once a container that is being removed is gone.
func AwaitRemoval(ctx context.Context, api client.APIClient, id string) error {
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

// IgnoreNotFound is for removals, where a thing that is already gone is a success.
func IgnoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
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
