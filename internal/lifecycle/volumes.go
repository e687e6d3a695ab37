package lifecycle

import (
	"context"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
)

// longestVolumeMeasurement limits how long a removal waits for sizes that it only reports.
const longestVolumeMeasurement = 10 * time.Second

// MeasureVolumes returns the sizes for Remover.VolumeSizes. They are measured beforehand, because a keep would have to
// wait for a measurement that was made under the prune claim.
func MeasureVolumes(ctx context.Context, b backend.Backend, going []backend.Sandbox) backend.VolumeSizes {
	ctx, cancel := context.WithTimeout(ctx, longestVolumeMeasurement)
	defer cancel()
	return backend.MeasureVolumes(ctx, b, going)
}
