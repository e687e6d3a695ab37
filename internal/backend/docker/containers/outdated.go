package containers

import (
	"context"

	"github.com/distribution/reference"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// currentImages maps each of the project's repositories to the ID of its current image, where that is built.
type currentImages map[string]string

func readCurrentImages(ctx context.Context, api client.APIClient, references []string) currentImages {
	current := currentImages{}
	for i, id := range engine.Map(api, references, func(ref string) string {
		image, _ := engine.InspectImage(ctx, api, ref)
		return image.ID
	}) {
		if id != "" {
			current[repositoryOf(references[i])] = id
		}
	}
	return current
}

// outdated reports whether a sandbox was made from one of the project's images, and not from the current one.
func (c currentImages) outdated(s Sandbox) bool {
	if len(c) == 0 {
		return false
	}
	id, ours := c[repositoryOf(s.Image)]
	return ours && id != s.ImageID
}

func repositoryOf(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ""
	}
	return named.Name()
}
