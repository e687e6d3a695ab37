package docker

import (
	"cmp"
	"strings"

	dockerspec "github.com/moby/docker-image-spec/specs-go/v1"
	"github.com/moby/moby/api/types/image"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockercli"
)

// DescribeImage returns what a new sandbox or service needs to know of its image.
func DescribeImage(reference string, details image.InspectResponse) backend.Image {
	config := cmp.Or(details.Config, &dockerspec.DockerOCIImageConfig{})
	found := backend.NewImage(reference, details.ID, config.ImageConfig)
	found.Platform = dockercli.DefaultPlatformOf(details)
	// A check that is turned off has the one word NONE.
	found.HasHealthCheck = config.Healthcheck != nil && len(config.Healthcheck.Test) > 1
	for port := range config.ExposedPorts {
		found.ExposesTCPPort = found.ExposesTCPPort || !strings.Contains(port, "/") || strings.HasSuffix(port, "/tcp")
	}
	return found
}
