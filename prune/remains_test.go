package prune

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

// addSandboxWithService adds a running sandbox called "box", with its network and a service on that.
func addSandboxWithService(api *dockertest.Engine) {
	const network = "harness-open-1"
	api.AddNetwork(dockertest.Network{
		Name: network, Labels: map[string]string{"harness.network.project": "shop"}, Created: time.Now().Add(-2 * time.Hour),
	})
	attached := container.HostConfig{NetworkMode: network}
	id := api.AddContainer(dockertest.Container{
		Name: "box", HostConfig: attached, Labels: map[string]string{sandbox.LabelProject: "shop", sandbox.LabelID: "1"},
	})
	api.AddContainer(dockertest.Container{Name: "db", HostConfig: attached, Labels: map[string]string{
		"harness.companion.project": "shop", "harness.companion.sandbox": id, "harness.companion.name": "db", "harness.companion.service": "db",
	}})
}

// Something else removes the sandbox before the plan's first request, then before its second, and so on.
func TestANetworkIsNeverPlannedWithoutTheServiceOnIt(t *testing.T) {
	for moment := int32(1); ; moment++ {
		api := dockertest.New()
		addSandboxWithService(api)
		var requests atomic.Int32
		for _, method := range []string{"ContainerList", "ContainerInspect", "NetworkList"} {
			api.Before(method, func(context.Context, string) error {
				if requests.Add(1) == moment {
					api.RemoveContainer("box")
				}
				return nil
			})
		}
		first := plan(t, docker.New(api), shop)
		if api.HasContainer("box") {
			assert.Check(t, moment > 1)
			return
		}
		for _, item := range first.Apply(t.Context()) {
			assert.Check(t, item.Action != Failed, "at request %d: %s", moment, item.Reason)
		}
		plan(t, docker.New(api), shop).Apply(t.Context())
		assert.Check(t, is.Len(append(api.ContainerNames(), api.NetworkNames()...), 0), "at request %d", moment)
	}
}
