package usage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

func addSandbox(api *dockertest.Engine, name, project string, limit int64, used uint64) {
	spec := dockertest.Container{
		Name: name, Labels: map[string]string{sandbox.LabelProject: project}, Started: time.Now().Add(-time.Hour),
	}
	spec.HostConfig.Memory = limit
	api.AddContainer(spec)
	api.SetStats(name, container.StatsResponse{MemoryStats: container.MemoryStats{
		Usage: used + 5, Stats: map[string]uint64{"inactive_file": 5, "anon": used},
	}})
}

func TestOnceMeasuresTheProjectAndHowManyMoreFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		addSandbox(api, "ours", "shop", 2<<30, 1<<30)
		addSandbox(api, "theirs", "other", 0, 2<<30)
		api.AddContainer(dockertest.Container{HostConfig: container.HostConfig{Resources: container.Resources{Memory: 1 << 30}}})
		options := MeterOptions{Project: limits.Project{Name: "shop"}, Others: true, WithCapacity: true}
		options.Project.Configured = limits.Caps{limits.Memory: 2 << 30}

		reading, err := NewMeter(OnEngine(api, "shop"), options).Once(t.Context())
		assert.NilError(t, err)
		assert.Assert(t, is.Len(reading.Uses, 2))
		assert.Assert(t, reading.Total.CPUPercent != nil)
		assert.Equal(t, *reading.Total.MemoryBytes, int64(1<<30))
		assert.Equal(t, reading.Capacity.Memory.Pending, int64(1<<30))
		assert.Equal(t, reading.Capacity.Sandboxes, int64(2))

		api.Fail("ContainerStats", errors.New("no cgroup"))
		reading, err = NewMeter(OnEngine(api, "shop"), options).Once(t.Context())
		assert.NilError(t, err)
		assert.ErrorContains(t, reading.Capacity.Err, "no cgroup")
	})
}

func TestAContainerThatEndsWhileItIsSampledLeavesItsRoom(t *testing.T) {
	for _, answer := range []error{io.EOF, nil} {
		api := dockertest.New()
		addSandbox(api, "ours", "shop", 2<<30, 1<<30)
		addSandbox(api, "theirs", "other", 0, 2<<30)
		theirs, err := engine.Inspect(t.Context(), api, "theirs")
		assert.NilError(t, err)
		api.Before("ContainerStats", func(_ context.Context, id string) error {
			if id != theirs.ID || !api.HasContainer("theirs") {
				return nil
			}
			api.RemoveContainer(id)
			return answer
		})
		reading, err := NewMeter(OnEngine(api, "shop"), MeterOptions{Project: limits.Project{Name: "shop"}, WithCapacity: true}).Next(t.Context())
		assert.NilError(t, err)
		assert.NilError(t, reading.Capacity.Err)
		assert.Equal(t, reading.Capacity.Memory.Used, int64(1<<30))
	}
}

func TestNextGoesOnAfterANamedSandboxIsRemoved(t *testing.T) {
	api := dockertest.New()
	for _, name := range []string{"one", "two", "three"} {
		addSandbox(api, name, "shop", 0, 1)
	}
	meter := NewMeter(OnEngine(api, "shop"), MeterOptions{Project: limits.Project{Name: "shop"}, Names: []string{"one", "two"}})
	reading, err := meter.Next(t.Context())
	assert.NilError(t, err)
	assert.Assert(t, len(reading.Uses) == 2 && reading.Total.CPUPercent == nil)

	api.RemoveContainer("one")
	reading, err = meter.Next(t.Context())
	assert.NilError(t, err)
	assert.Assert(t, len(reading.Uses) == 1 && reading.Uses[0].Name == "two")
}

func TestReadRoomTakesNoSampleIfTheLimitsLeaveEnough(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", "shop", 2<<30, 1<<30)
	host, err := engine.ReadHost(t.Context(), api)
	assert.NilError(t, err)
	for enough, used := range map[int64]int64{6 << 30: 2 << 30, 7 << 30: 1 << 30} {
		memory, err := ReadRoom(t.Context(), api, host, enough, false)
		assert.NilError(t, err)
		assert.Equal(t, memory.Used, used)
	}
	assert.Assert(t, is.Len(api.Calls("ContainerStats"), 1))
}

type engine20 struct{ *dockertest.Engine }

func (engine20) ClientVersion() string { return "1.41" }

func TestMemoryKillsOnAnOldEngine(t *testing.T) {
	api := engine20{dockertest.New()}
	api.OnExec(func(exec dockertest.Exec) int {
		fmt.Fprintln(exec.Stdout, "oom_kill 1")
		return 0
	})
	addSandbox(api.Engine, "counted", "shop", 1<<30, 1)
	addSandbox(api.Engine, "event", "other", 1<<30, 1)
	addSandbox(api.Engine, "not-asked", "other", 1<<30, 1)
	api.Emit("event", events.ActionOOM)
	for name, want := range map[string]bool{"counted": true, "event": true, "not-asked": false} {
		s, host, err := containers.Find(t.Context(), api, "shop", name)
		assert.NilError(t, err)
		assert.Equal(t, MemoryKills(t.Context(), api, host, "shop", []containers.Sandbox{s})[s.ID], want, name)
	}
}
