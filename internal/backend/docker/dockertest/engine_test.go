package dockertest_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestContainerInheritsFromItsImage(t *testing.T) {
	api := dockertest.New()
	api.AddImage(dockertest.Image{
		Tags: []string{"app"}, User: "agent", Env: []string{"A=image", "B=image"},
		Labels: map[string]string{"a": "image", "b": "image"},
	})
	options := client.ContainerCreateOptions{Name: "box", Config: &container.Config{
		Image: "app:latest", Env: []string{"A=own"}, Labels: map[string]string{"a": "own"},
	}}
	_, err := api.ContainerCreate(t.Context(), options)
	assert.NilError(t, err)

	config := api.Container("box").Config
	assert.Equal(t, config.User, "agent")
	assert.DeepEqual(t, config.Env, []string{"A=own", "B=image"})
	assert.DeepEqual(t, config.Labels, map[string]string{"a": "own", "b": "image"})

	_, err = api.ContainerCreate(t.Context(), options)
	assert.ErrorType(t, err, errdefs.IsConflict)
}

func TestListNeedsEveryLabel(t *testing.T) {
	api := dockertest.New()
	both := api.AddContainer(dockertest.Container{Labels: map[string]string{"a": "1", "b": "2"}})
	api.AddContainer(dockertest.Container{Labels: map[string]string{"a": "1"}})
	api.AddContainer(dockertest.Container{Labels: map[string]string{"a": "10", "b": "2"}})
	api.AddContainer(dockertest.Container{Labels: map[string]string{"a": "1", "b": "2"}, State: container.StateExited})

	list, err := api.ContainerList(t.Context(), client.ContainerListOptions{
		Filters: client.Filters{}.Add("label", "a=1", "b"),
	})
	assert.NilError(t, err)
	assert.Equal(t, len(list.Items), 1)
	assert.Equal(t, list.Items[0].ID, both)
}

func TestObjectsInUseCannotBeRemoved(t *testing.T) {
	api, ctx := dockertest.New(), t.Context()
	api.AddImage(dockertest.Image{Tags: []string{"app:1", "app:2"}})
	api.AddNetwork(dockertest.Network{Name: "net"})
	api.AddContainer(dockertest.Container{Name: "box", Image: "app:1", HostConfig: container.HostConfig{
		NetworkMode: "net", Binds: []string{"data:/data"}, Mounts: []mount.Mount{{Type: mount.TypeVolume, Target: "/tmp"}},
	}})

	_, err := api.ContainerRemove(ctx, "box", client.ContainerRemoveOptions{})
	assert.ErrorType(t, err, errdefs.IsConflict)
	_, err = api.NetworkRemove(ctx, "net", client.NetworkRemoveOptions{})
	assert.ErrorContains(t, err, "active endpoints")
	_, err = api.VolumeRemove(ctx, "data", client.VolumeRemoveOptions{})
	assert.ErrorType(t, err, errdefs.IsConflict)
	_, err = api.ImageRemove(ctx, "app:1", client.ImageRemoveOptions{})
	assert.NilError(t, err, "a tag can go while the image has another")
	_, err = api.ImageRemove(ctx, "app:2", client.ImageRemoveOptions{})
	assert.ErrorType(t, err, errdefs.IsConflict)

	_, err = api.ContainerRemove(ctx, "box", client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	assert.NilError(t, err)
	assert.DeepEqual(t, api.VolumeNames(), []string{"data"})
	_, err = api.ImageRemove(ctx, "app:2", client.ImageRemoveOptions{})
	assert.NilError(t, err)
	assert.Equal(t, len(api.ImageTags()), 0)
}

func TestExitEndsLogsAndWaitsAndRemovesTheContainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, ctx := dockertest.New(), t.Context()
		id := api.AddContainer(dockertest.Container{HostConfig: container.HostConfig{AutoRemove: true}})
		api.Log(id, "one\ntwo")
		logs, err := api.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, Follow: true, Tail: "1"})
		assert.NilError(t, err)
		defer logs.Close()
		wait := api.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: container.WaitConditionRemoved})
		deaths := api.Events(ctx, client.EventsListOptions{Filters: client.Filters{}.Add("event", "die")})
		time.AfterFunc(time.Hour, func() {
			api.Log(id, "three")
			api.Exit(id, 3)
		})

		var out strings.Builder
		_, err = stdcopy.StdCopy(&out, io.Discard, logs)
		assert.NilError(t, err)
		assert.Equal(t, out.String(), "two\nthree\n")
		assert.Equal(t, (<-wait.Result).StatusCode, int64(3))
		assert.Equal(t, (<-deaths.Messages).Action, events.ActionDie)
		assert.Assert(t, !api.HasContainer(id))
	})
}

func TestHookRunsBeforeTheMethod(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{Name: "box"})
	busy := errors.New("busy")
	api.Fail("ContainerRemove", busy)
	_, err := api.ContainerRemove(t.Context(), "box", client.ContainerRemoveOptions{Force: true})
	assert.ErrorIs(t, err, busy)
	assert.Assert(t, api.HasContainer("box"))

	api.Before("ContainerRemove", func(_ context.Context, target string) error {
		api.RemoveContainer(target)
		return nil
	})
	_, err = api.ContainerRemove(t.Context(), "box", client.ContainerRemoveOptions{Force: true})
	assert.ErrorType(t, err, errdefs.IsNotFound)
	assert.DeepEqual(t, api.Calls("ContainerRemove"), []string{"box", "box"})
}
