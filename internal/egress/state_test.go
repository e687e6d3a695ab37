package egress

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

func (f fixture) standings() map[string]Standing {
	f.t.Helper()
	listed, err := ListAllowlists(f.t.Context(), f, "shop", allowlist.ByRole{"": f.gate.Allow})
	assert.NilError(f.t, err)
	standings := map[string]Standing{}
	for _, s := range listed {
		standings[s.Name] = s.Standing
	}
	return standings
}

func TestDismissKeepsAProxyThatANewNetworkWaitsFor(t *testing.T) {
	f := newFixture(t)
	f.start("a")
	waiting := Network{Name: "harness-net-b", closed: true, labels: map[string]string{labelNetworkProxy: f.gate.proxyName()}}
	err := waiting.create(t.Context(), f, f.gate.Project, f.gate.Subnet, subnetBits)
	assert.NilError(t, err)
	assert.NilError(t, f.end("a"))
	assert.Assert(t, f.HasContainer(f.gate.proxyName()))
}

func TestDismissLeavesAProxyForASandboxThatComesMeanwhile(t *testing.T) {
	for _, method := range []string{"ContainerRename", "ContainerRemove"} {
		f, came := newFixture(t), false
		f.start("a")
		f.Before(method, func(context.Context, string) error {
			if !came {
				came = true
				f.start("late")
			}
			return nil
		})
		assert.NilError(t, f.end("a"))
		assert.DeepEqual(t, f.standings(), map[string]Standing{"late": InForce})
		assert.DeepEqual(t, f.ContainerNames(), []string{f.gate.proxyName(), "late"})
	}
}

func TestAFailedRequestAboutAProxyCountsOnlyIfTheProxyStays(t *testing.T) {
	for _, step := range []struct {
		name, method string
		call         int
	}{
		{"detaching it", "NetworkDisconnect", 1},
		{"taking its name away", "ContainerRename", 1},
		{"giving its name back", "ContainerRename", 2},
	} {
		for _, removedMeanwhile := range []bool{false, true} {
			f, calls := newFixture(t), 0
			f.start("a")
			proxy := f.state().Proxies[0]
			f.Before(step.method, func(ctx context.Context, _ string) error {
				if calls++; calls < step.call {
					// The proxy gets its name back because of this network.
					waiting := Network{Name: "harness-net-b", closed: true, labels: map[string]string{labelNetworkProxy: proxy.Name}}
					return waiting.create(ctx, f, f.gate.Project, f.gate.Subnet, subnetBits)
				}
				if removedMeanwhile {
					f.RemoveContainer(proxy.ID)
				}
				return errors.New("invalid output path")
			})
			err := f.end("a")
			assert.Check(t, calls == step.call, "%s: %d calls", step.name, calls)
			assert.Check(t, (err == nil) == removedMeanwhile, "%s: %v", step.name, err)
		}
	}
}

func TestDismissLeavesAContainerThatInheritedAProxysLabels(t *testing.T) {
	f := newFixture(t)
	f.AddContainer(dockertest.Container{Name: "copy", Labels: f.gate.proxyOptions("original").Config.Labels})
	assert.NilError(t, f.state().Dismiss(t.Context(), "copy"))
	assert.Assert(t, f.HasContainer("copy"))
}

func TestCloseKeepsTheProxyAfterAFailure(t *testing.T) {
	for _, method := range []string{"NetworkList", "ContainerList", "NetworkDisconnect", "NetworkRemove", "ContainerRemove"} {
		f, busy := newFixture(t), errors.New("busy")
		f.start("a")
		f.Fail(method, busy)
		assert.ErrorIs(t, f.end("a"), busy, method)
		assert.Equal(t, len(f.ContainerNames()), 1, method)
	}
}

func TestUnusedNetworks(t *testing.T) {
	f := newFixture(t)
	alive, err := owner.Token(os.Getpid())
	assert.NilError(t, err)
	dead := dockertest.DeadOwner(alive)
	add := func(name, token string, age time.Duration) string {
		return f.AddNetwork(dockertest.Network{
			Name: name, Created: time.Now().Add(-age),
			Labels: map[string]string{labelNetworkProject: "shop", labelNetworkOwner: token},
		})
	}
	use := func(network string) {
		f.AddContainer(dockertest.Container{
			State: container.StateExited, HostConfig: container.HostConfig{NetworkMode: container.NetworkMode(network)},
		})
	}
	unused := func() (names []string, err error) {
		networks, err := f.state().Unused(t.Context(), time.Now())
		for _, n := range networks {
			names = append(names, n.Name)
		}
		slices.Sort(names)
		return names, err
	}

	add("harness-net-starting", alive, time.Minute)
	add("harness-net-unknown", "", time.Minute)
	add("not-ours", dead, 0)
	names, err := unused()
	assert.NilError(t, err)
	assert.Equal(t, len(names), 0)

	add("harness-net-dead", dead, 0)
	add("harness-net-old", alive, 2*time.Hour)
	add("harness-net-used", dead, 0)
	use("harness-net-used")
	use(add("harness-net-used-by-id", dead, 0))
	names, err = unused()
	assert.NilError(t, err)
	assert.DeepEqual(t, names, []string{"harness-net-dead", "harness-net-old"})

	state := f.state()
	f.Fail("ContainerList", errors.New("busy"))
	networks, err := state.Unused(t.Context(), time.Now())
	assert.ErrorContains(t, err, "busy")
	assert.Equal(t, len(networks), 0)
}
