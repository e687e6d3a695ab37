package e2e

import (
	"testing"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/conformance"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

func TestBackendConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, func(t *testing.T) conformance.Target {
		p := newProject(t)
		api := p.api()
		image, err := engine.InspectImage(t.Context(), api, base)
		assert.NilError(t, err)
		return conformance.Target{Backend: docker.New(api), Project: p.name, Image: backend.Image{Reference: base, ID: image.ID}}
	})
}
