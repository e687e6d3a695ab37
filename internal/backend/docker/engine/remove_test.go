package engine

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestRemoveContainerTakesOnlyAnonymousVolumes(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{Name: "box", HostConfig: container.HostConfig{
		Binds: []string{"cache:/cache"}, Mounts: []mount.Mount{{Type: mount.TypeVolume, Target: "/scratch"}},
	}})
	assert.ErrorType(t, RemoveContainer(t.Context(), api, "box", false), errdefs.IsConflict)
	assert.Assert(t, api.HasContainer("box"))

	assert.NilError(t, RemoveContainer(t.Context(), api, "box", true))
	assert.Assert(t, !api.HasContainer("box"))
	assert.DeepEqual(t, api.VolumeNames(), []string{"cache"})
	assert.NilError(t, RemoveContainer(t.Context(), api, "box", true), "a container that is gone counts as removed")
}

func TestRemoveContainerWaitsForSomeoneElsesRemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		id := api.AddContainer(dockertest.Container{State: container.StateRemoving})
		assert.ErrorIs(t, RemoveContainer(t.Context(), api, id, true), TimeoutError{After: defaultTimeout})

		time.AfterFunc(time.Second, func() { api.RemoveContainer(id) })
		assert.NilError(t, RemoveContainer(t.Context(), api, id, true))
		assert.Assert(t, !api.HasContainer(id))
	})
}

// failedRemoval is an engine on which the removal that someone else started fails.
type failedRemoval struct{ *dockertest.Engine }

func (failedRemoval) ContainerWait(context.Context, string, client.ContainerWaitOptions) client.ContainerWaitResult {
	result := make(chan container.WaitResponse, 1)
	result <- container.WaitResponse{Error: &container.WaitExitError{Message: "device or resource busy"}}
	return client.ContainerWaitResult{Result: result}
}

func TestRemoveContainerReportsThatSomeoneElsesRemovalFailed(t *testing.T) {
	api := failedRemoval{dockertest.New()}
	id := api.AddContainer(dockertest.Container{State: container.StateRemoving})
	assert.Error(t, RemoveContainer(t.Context(), api, id, true), "device or resource busy")
}

func TestRemoveNetworkFailsOnlyIfTheNetworkStays(t *testing.T) {
	api := dockertest.New()
	api.AddNetwork(dockertest.Network{Name: "net"})
	box := api.AddContainer(dockertest.Container{HostConfig: container.HostConfig{NetworkMode: "net"}})
	assert.ErrorContains(t, RemoveNetwork(t.Context(), api, "net"), "active endpoints")

	api.Exit(box, 0)
	assert.NilError(t, RemoveNetwork(t.Context(), api, "net"))
	assert.Equal(t, len(api.NetworkNames()), 0)

	api.Fail("NetworkRemove", errors.New("unknown network"))
	assert.NilError(t, RemoveNetwork(t.Context(), api, "net"))
}

func TestRemoveImageNeverForces(t *testing.T) {
	api := dockertest.New()
	box := api.AddContainer(dockertest.Container{Image: "app:1", State: container.StateExited})
	assert.ErrorType(t, RemoveImage(t.Context(), api, "app:1"), errdefs.IsConflict)

	api.RemoveContainer(box)
	assert.NilError(t, RemoveImage(t.Context(), api, "app:1"))
	assert.Assert(t, !api.HasImage("app:1"))
	assert.NilError(t, RemoveImage(t.Context(), api, "app:1"))
}

func TestRemoveVolumeLeavesOneThatIsInUse(t *testing.T) {
	api := dockertest.New()
	api.AddVolume(dockertest.Volume{Name: "unused"})
	api.AddContainer(dockertest.Container{HostConfig: container.HostConfig{Binds: []string{"used:/data"}}})
	for _, name := range []string{"used", "unused", "missing"} {
		assert.NilError(t, RemoveVolume(t.Context(), api, name))
	}
	assert.DeepEqual(t, api.VolumeNames(), []string{"used"})
}
