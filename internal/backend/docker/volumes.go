package docker

import (
	"context"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// MeasureVolumes implements backend.VolumeMeter.
func (b *Backend) MeasureVolumes(ctx context.Context) (backend.VolumeSizes, error) {
	volumes, err := engine.MeasureVolumes(ctx, b.api)
	sizes := backend.VolumeSizes{}
	for _, v := range volumes {
		if v.UsageData == nil {
			continue
		}
		size := backend.VolumeSize{Users: int(v.UsageData.RefCount)}
		// The engine gives -1 for a volume that it cannot walk.
		if v.UsageData.Size >= 0 {
			size.Bytes = &v.UsageData.Size
		}
		sizes[v.Name] = size
	}
	return sizes, err
}
