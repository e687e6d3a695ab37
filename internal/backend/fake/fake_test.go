package fake_test

import (
	"testing"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/conformance"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, func(*testing.T) conformance.Target {
		return conformance.Target{Backend: fake.New(), Project: "shop", Image: backend.Image{Reference: "agent:1", ID: "sha256:1"}}
	})
}
