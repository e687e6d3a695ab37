package engine

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestSnapshotSendsEachRequestOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, ctx := dockertest.New(), t.Context()
		api.AddContainer(dockertest.Container{Name: "box", Image: "app"})
		api.AddNetwork(dockertest.Network{Name: "net"})
		snapshot := Snapshot(api)
		for method, send := range map[string]func() error{
			"Info":             func() error { return errorOf(ReadHost(ctx, snapshot)) },
			"ContainerList":    func() error { return errorOf(Containers(ctx, snapshot, "a=b")) },
			"ContainerInspect": func() error { return errorOf(Inspect(ctx, snapshot, "box")) },
			"ImageList":        func() error { return errorOf(Images(ctx, snapshot)) },
			"ImageInspect":     func() error { return errorOf(InspectImage(ctx, snapshot, "app")) },
			"ImageHistory":     func() error { return errorOf(ImageHistory(ctx, snapshot, "app")) },
			"NetworkList":      func() error { return errorOf(snapshot.NetworkList(ctx, client.NetworkListOptions{})) },
			"NetworkInspect": func() error {
				return errorOf(snapshot.NetworkInspect(ctx, "net", client.NetworkInspectOptions{}))
			},
		} {
			var callers sync.WaitGroup
			for range 3 {
				callers.Go(func() { assert.Check(t, send()) })
			}
			callers.Wait()
			assert.NilError(t, send())
			assert.Equal(t, len(api.Calls(method)), 1, method)
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestSnapshotTellsRequestsApart(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{Name: "box", Labels: map[string]string{"a": "1"}, Size: 7})
	snapshot := Snapshot(api)
	for label, want := range map[string]int{"a=1": 1, "a=2": 0} {
		list, err := Containers(t.Context(), snapshot, label)
		assert.NilError(t, err)
		assert.Equal(t, len(list), want)
	}
	assert.NilError(t, errorOf(Inspect(t.Context(), snapshot, "box")))
	sized, err := InspectSized(t.Context(), snapshot, "box")
	assert.NilError(t, err)
	assert.Equal(t, *WritableBytes(sized), int64(7))
}

func TestSnapshotDoesNotKeepAFailure(t *testing.T) {
	api := dockertest.New()
	snapshot := Snapshot(api)
	api.Fail("Info", errors.New("busy"))
	assert.ErrorContains(t, errorOf(ReadHost(t.Context(), snapshot)), "busy")
	api.Before("Info", nil)
	assert.NilError(t, errorOf(ReadHost(t.Context(), snapshot)))
}

func TestSnapshotRequestThatHangsDoesNotDelayOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		api.Before("Info", dockertest.Hang)
		snapshot, failure := Snapshot(api), make(chan error, 1)
		go func() { failure <- errorOf(ReadHost(t.Context(), snapshot)) }()
		synctest.Wait()
		assert.NilError(t, errorOf(Containers(t.Context(), snapshot)))
		assert.Equal(t, len(failure), 0)
		assert.ErrorIs(t, <-failure, TimeoutError{After: defaultTimeout})
	})
}
