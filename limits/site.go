package limits

import (
	"context"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// Site is the engine or the cluster that a project's sandboxes are on. Its methods do what the functions with their names do.
type Site struct{ place place }

// OnEngine returns the site of a Docker engine.
func OnEngine(api client.APIClient) Site { return Site{newEnginePlace(api)} }

// OnCluster is for package harness: other modules cannot name the type of its argument.
func OnCluster(cluster backend.Cluster) Site { return Site{clusterPlace{cluster}} }

// place has what differs between an engine and a cluster.
type place interface {
	marks.Store

	Concurrency() int
	survey(ctx context.Context, query backend.Query) (survey, error)
	// check refuses the limits that no sandbox can have here.
	check(caps Caps) error
	// canForce reports whether a memory limit can be set below what a sandbox uses.
	canForce() bool
	memoryInUse(ctx context.Context, id string) (int64, error)
	// resize changes a sandbox's limits, except for the disk's, and then reads them. They are nil if they are not known.
	resize(ctx context.Context, s subject, want, totals Caps) (after Caps, notes []string, _ error)
}

// survey is one reading of a project's sandboxes.
type survey struct {
	host      backend.Host
	marks     marks.Index
	sandboxes []subject
	// kernelChecksUse is set if the kernel itself refuses a memory limit below what a sandbox uses.
	kernelChecksUse bool
}

// subject is a sandbox whose limits are read or changed.
type subject struct {
	backend.Sandbox

	// settings are empty on a cluster.
	settings container.Resources
	// memoryWithSwap is zero if there is no limit on their sum.
	memoryWithSwap int64
}

// Read returns the limits of the project and of its sandboxes.
func Read(ctx context.Context, api client.APIClient, project Project) (Report, error) {
	return OnEngine(api).Read(ctx, project)
}

// Set changes the limits of the named sandboxes, and records them as each sandbox's own, so that Apply leaves them.
func Set(ctx context.Context, api client.APIClient, project Project, names []string, change Change) ([]Outcome, error) {
	return OnEngine(api).Set(ctx, project, names, change)
}

// SetDefaults records the project's limits on the engine, where they override the configured ones.
// Unless newOnly is set, it also gives them to the project's existing sandboxes.
// When a recorded limit is removed, the configured one applies again.
func SetDefaults(ctx context.Context, api client.APIClient, project Project, change Change, newOnly bool) (Defaults, []Outcome, error) {
	return OnEngine(api).SetDefaults(ctx, project, change, newOnly)
}

// Apply gives the project's limits to sandboxes that have none or higher ones. It leaves a sandbox's own limits alone.
// With no names, it looks at all the project's sandboxes. It returns an outcome for each one that needed a change.
func Apply(ctx context.Context, api client.APIClient, project Project, names []string, force bool) (Defaults, []Outcome, error) {
	return OnEngine(api).Apply(ctx, project, names, force)
}
