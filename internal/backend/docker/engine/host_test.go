package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/system"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestHostUsesTheEnginesClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		api.ChangeInfo(func(info *system.Info) { info.SystemTime = "2030-01-01T00:00:00Z" })
		host, err := ReadHost(t.Context(), api)
		assert.NilError(t, err)
		time.Sleep(time.Hour)
		assert.Equal(t, host.Now().Format(time.RFC3339), "2030-01-01T01:00:00Z")

		api.ChangeInfo(func(info *system.Info) { info.SystemTime = "noon" })
		assert.ErrorContains(t, errorOf(ReadHost(t.Context(), api)), "the engine's clock")
	})
}

func TestHostDescribesTheEngine(t *testing.T) {
	api := dockertest.New()
	host, err := ReadHost(t.Context(), api)
	assert.NilError(t, err)
	assert.Equal(t, host.NanoCPUs(), int64(4e9))
	assert.Assert(t, !host.ContainerdStore() && !host.Rootless() && !host.IsLocal(api))

	api.UseContainerdStore()
	api.ChangeInfo(func(info *system.Info) { info.SecurityOptions = []string{"name=rootless"} })
	host, err = ReadHost(t.Context(), api)
	assert.NilError(t, err)
	assert.Assert(t, host.ContainerdStore() && host.Rootless())
}
