package engine

import (
	"context"
	"encoding/json"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Stats takes one sample of a container's counters. If the container is not running, the Read time is zero.
func Stats(ctx context.Context, api client.APIClient, id string) (container.StatsResponse, error) {
	return Do(ctx, func(ctx context.Context) (container.StatsResponse, error) {
		var stats container.StatsResponse
		result, err := api.ContainerStats(ctx, id, client.ContainerStatsOptions{})
		if err != nil {
			return stats, err
		}
		defer result.Body.Close()
		err = json.NewDecoder(result.Body).Decode(&stats)
		return stats, err
	})
}

// MemoryInUse returns the figure that "docker stats" shows: the usage minus the inactive file cache.
func MemoryInUse(memory container.MemoryStats) int64 {
	inactive, isCgroupV1 := memory.Stats["total_inactive_file"]
	if !isCgroupV1 {
		inactive = memory.Stats["inactive_file"]
	}
	if inactive >= memory.Usage {
		inactive = 0
	}
	return int64(memory.Usage - inactive)
}

// CPUShare returns how much of one CPU a container used between two samples.
// That is not known if a sample is missing, or if a restart has reset the counter between them.
func CPUShare(first, second container.StatsResponse) (share float64, known bool) {
	before, after := first.CPUStats.CPUUsage.TotalUsage, second.CPUStats.CPUUsage.TotalUsage
	if first.Read.IsZero() || !second.Read.After(first.Read) || after < before {
		return 0, false
	}
	return float64(after-before) / float64(second.Read.Sub(first.Read)), true
}
