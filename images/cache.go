package images

import (
	"context"
	"fmt"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/build/connect"
)

// Cache is the engine's build cache, which every project's builds share.
type Cache struct {
	Bytes int64
	// FreeableBytes leaves out what a build is using, and what is also part of an image.
	FreeableBytes int64
	Records       []CacheRecord
}

// CacheRecord is the result of one step of a build.
type CacheRecord struct {
	Description string
	Bytes       int64
	// Shared is set if it is also part of an image.
	Shared bool
}

// ReadCache reads the size of the build cache. It asks BuildKit directly,
// because before API 1.42 the engine's own disk usage request also measures every volume.
func ReadCache(ctx context.Context, api client.APIClient) (Cache, error) {
	builder, err := connect.Engine(ctx, api)
	if err != nil {
		return Cache{}, err
	}
	defer builder.Close()
	records, err := engine.Do(ctx, func(ctx context.Context) ([]*buildkit.UsageInfo, error) {
		return builder.DiskUsage(ctx)
	})
	if err != nil {
		return Cache{}, fmt.Errorf("reading the build cache: %w", err)
	}
	var cache Cache
	for _, record := range records {
		size := max(record.Size, 0)
		cache.Bytes += size
		if !record.InUse && !record.Shared {
			cache.FreeableBytes += size
		}
		cache.Records = append(cache.Records, CacheRecord{
			Description: record.Description, Bytes: size, Shared: record.Shared,
		})
	}
	return cache, nil
}
