package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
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

// StatsOfListed is Stats for a container that may have ended since it was listed. One that is gone reads as not running.
func StatsOfListed(ctx context.Context, api client.APIClient, id string) (container.StatsResponse, error) {
	stats, err := Stats(ctx, api, id)
	// A container that is removed while it is sampled gives any of several errors, such as an empty answer.
	// A second sample tells that from a real failure. An inspection would not, because a Snapshot repeats the earlier one.
	if _, silent := errors.AsType[TimeoutError](err); IgnoreNotFound(err) != nil && !silent {
		stats, err = Stats(ctx, api, id)
	}
	return stats, IgnoreNotFound(err)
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

// CountersOf puts a sample in the form that every back end has.
func CountersOf(stats container.StatsResponse) backend.Counters {
	// Each counter has one name in cgroup v1 and another in v2.
	counter := func(names ...string) *int64 {
		for _, name := range names {
			if value, isSet := stats.MemoryStats.Stats[name]; isSet {
				return new(int64(value))
			}
		}
		return nil
	}
	c := backend.Counters{
		Read: stats.Read, CPU: time.Duration(stats.CPUStats.CPUUsage.TotalUsage), PIDs: int64(stats.PidsStats.Current),
		MemoryBytes: MemoryInUse(stats.MemoryStats), AnonBytes: counter("total_rss", "anon"), FileCacheBytes: counter("total_cache", "file"),
		InactiveFileBytes: counter("total_inactive_file", "inactive_file"),
	}
	for _, entry := range stats.BlkioStats.IoServiceBytesRecursive {
		c.DiskBytes += int64(entry.Value)
	}
	return c
}
