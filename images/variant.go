package images

import (
	"fmt"

	"github.com/containerd/platforms"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
)

// variant is an image for one platform.
type variant struct {
	platform string
	// files is nil for an image that contains no files.
	files  gateway.Reference
	config []byte
}

func variantsOf(result *gateway.Result) ([]variant, error) {
	if len(result.Refs) == 0 {
		return []variant{{files: result.Ref, config: result.Metadata[exptypes.ExporterImageConfigKey]}}, nil
	}
	listed, err := exptypes.ParsePlatforms(result.Metadata)
	if err != nil {
		return nil, fmt.Errorf("reading the image's platforms: %w", err)
	}
	var all []variant
	for _, p := range listed.Platforms {
		all = append(all, variant{
			platform: platforms.Format(p.Platform),
			files:    result.Refs[p.ID],
			config:   exptypes.ParseKey(result.Metadata, exptypes.ExporterImageConfigKey, &p),
		})
	}
	return all, nil
}
