package egress

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

// Engine 20.10 records a container's start after the lines that it prints at once.
func TestAProxyIsReadyOnceItHasLoggedSoInItsPresentRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		id := api.AddContainer(dockertest.Container{Started: time.Now().Add(time.Second)})
		api.LogStderr(id, dockertest.ProxyListens)
		assert.NilError(t, startProxy(t.Context(), api, new(api.Container(id))))

		time.Sleep(time.Minute)
		_, err := api.ContainerStop(t.Context(), id, client.ContainerStopOptions{})
		assert.NilError(t, err)
		assert.ErrorContains(t, startProxy(t.Context(), api, new(api.Container(id))), "waiting for the proxy")
	})
}
