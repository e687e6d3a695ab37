package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Containers lists the containers, running or not, that have all the labels. Each label is KEY or KEY=VALUE.
func Containers(ctx context.Context, api client.APIClient, labels ...string) ([]container.Summary, error) {
	return ContainersWhere(ctx, api, Labelled(labels...))
}

// ContainersWhere lists the containers, running or not, that pass the filters.
func ContainersWhere(ctx context.Context, api client.APIClient, filters client.Filters) ([]container.Summary, error) {
	list, err := Call(ctx, api.ContainerList, client.ContainerListOptions{All: true, Filters: filters})
	if err != nil {
		return nil, fmt.Errorf("listing containers: %w", err)
	}
	return list.Items, nil
}

// Labelled returns a filter for objects that have all the labels.
func Labelled(labels ...string) client.Filters {
	if len(labels) == 0 {
		return nil
	}
	return client.Filters{}.Add("label", labels...)
}

// Name returns a container's own name. The other names in its summary are aliases from legacy links.
func Name(c container.Summary) string {
	for _, name := range c.Names {
		name = strings.TrimPrefix(name, "/")
		if !strings.Contains(name, "/") {
			return name
		}
	}
	return c.ID
}

// Inspect returns a container's description, in which State, Config and HostConfig are never nil.
func Inspect(ctx context.Context, api client.APIClient, id string) (*container.InspectResponse, error) {
	return inspect(ctx, api, id, client.ContainerInspectOptions{})
}

// InspectSized is Inspect with the size of the writable layer, which is slow because the engine walks its files.
func InspectSized(ctx context.Context, api client.APIClient, id string) (*container.InspectResponse, error) {
	return inspect(Slow(ctx), api, id, client.ContainerInspectOptions{Size: true})
}

// WritableBytes returns the size that InspectSized asked for, or nil if it is not known.
// Engines leave out a size of zero, and give -1 when they could not find it.
func WritableBytes(c *container.InspectResponse) *int64 {
	switch {
	// gVisor has a container's files in one sparse file, whose length says nothing about them.
	case c.State.Running && HasOwnKernel(c.HostConfig.Runtime):
		return nil
	case c.SizeRw == nil:
		return new(int64(0))
	case *c.SizeRw < 0:
		return nil
	}
	return c.SizeRw
}

func inspect(
	ctx context.Context, api client.APIClient, id string, options client.ContainerInspectOptions,
) (*container.InspectResponse, error) {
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

// Wait returns a container's exit code once it has reached the condition. It has no deadline of its own.
func Wait(ctx context.Context, api client.APIClient, id string, condition container.WaitCondition) (int, error) {
	wait := api.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: condition})
	select {
	case err := <-wait.Error:
		return 0, err
	case result := <-wait.Result:
		if result.Error != nil && result.Error.Message != "" {
			return 0, errors.New(result.Error.Message)
		}
		return int(result.StatusCode), nil
	}
}
