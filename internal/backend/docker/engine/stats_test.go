package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestMemoryInUseLeavesOutInactiveCache(t *testing.T) {
	for want, stats := range map[int64]map[string]uint64{
		70:  {"inactive_file": 30},
		60:  {"total_inactive_file": 40, "inactive_file": 30},
		100: {"inactive_file": 120},
	} {
		assert.Equal(t, MemoryInUse(container.MemoryStats{Usage: 100, Stats: stats}), want)
	}
}

func TestCPUShareNeedsTwoSamplesOfOneRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := dockertest.New()
		id := api.AddContainer(dockertest.Container{})
		between := func(first, second backend.Counters) (float64, bool) { return second.CPUShareSince(first) }
		sample := func(used uint64) backend.Counters {
			time.Sleep(2 * time.Second)
			var counters container.StatsResponse
			counters.CPUStats.CPUUsage.TotalUsage = used
			api.SetStats(id, counters)
			stats, err := Stats(t.Context(), api, id)
			assert.NilError(t, err)
			return CountersOf(stats)
		}
		share, known := between(sample(1e9), sample(4e9))
		assert.Assert(t, known)
		assert.Equal(t, share, 1.5)

		_, known = between(sample(4e9), sample(1e9))
		assert.Assert(t, !known, "a restart resets the counter")

		running := sample(0)
		api.Exit(id, 0)
		_, known = between(running, sample(0))
		assert.Assert(t, !known, "a stopped container has no sample")
	})
}
