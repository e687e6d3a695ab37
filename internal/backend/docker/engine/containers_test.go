package engine

import (
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestNameSkipsTheAliasesOfLinks(t *testing.T) {
	assert.Equal(t, Name(container.Summary{Names: []string{"/web/db", "/box"}}), "box")
	assert.Equal(t, Name(container.Summary{ID: "abc"}), "abc")
}

func TestInspectRefusesAnIncompleteDescription(t *testing.T) {
	api := dockertest.New()
	id := api.AddContainer(dockertest.Container{})
	api.ChangeContainer(id, func(c *container.InspectResponse) { c.HostConfig = nil })
	assert.ErrorContains(t, errorOf(Inspect(t.Context(), api, id)), "incomplete")
}

func TestWritableBytesTellsZeroFromUnknown(t *testing.T) {
	sizeOf := func(reported *int64, runtime string) *int64 {
		return WritableBytes(&container.InspectResponse{
			SizeRw: reported, State: &container.State{Running: true}, HostConfig: &container.HostConfig{Runtime: runtime},
		})
	}
	assert.Equal(t, *sizeOf(nil, "runc"), int64(0))
	assert.Assert(t, sizeOf(new(int64(-1)), "runc") == nil)
	assert.Assert(t, sizeOf(new(int64(1<<30)), "runsc") == nil)
}

func TestLogsHasBothStreamsWithOrWithoutATerminal(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		api := dockertest.New()
		id := api.AddContainer(dockertest.Container{Config: container.Config{Tty: terminal}})
		api.Log(id, "out")
		api.LogStderr(id, "err")
		var log strings.Builder
		assert.NilError(t, Logs(t.Context(), api, new(api.Container(id)), client.ContainerLogsOptions{}, &log))
		assert.Equal(t, log.String(), "out\nerr\n")
	}
}
