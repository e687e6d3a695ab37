package usage

import (
	"context"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// Site is an engine or a cluster whose sandboxes are measured again and again.
type Site interface {
	// Survey may be called from several goroutines.
	Survey(ctx context.Context, query backend.Query) (Survey, error)
	// Sample returns a Use for each sandbox, in order. CPU use is measured since the previous call, so the first has none.
	Sample(ctx context.Context, survey Survey) []Use

	// snapshot returns the same site, which may answer a question with what it has read before. Its samples are still new.
	snapshot() Site
	capacity(ctx context.Context, options MeterOptions, reading Reading) Capacity
}

// Survey is one reading of a site.
type Survey struct {
	Machine

	Marks marks.Index
	// Sandboxes have no Details on a cluster.
	Sandboxes []containers.Sandbox
}

// Machine is what sandboxes run on.
type Machine struct {
	backend.Host

	// Name is the engine's host name, or the cluster's name. Product is as in "engine 28.5.2".
	Name, Product string
	// Engine is empty on a cluster.
	Engine engine.Host
}
