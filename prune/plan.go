// Package prune plans the removal of what a project no longer needs, and applies the plan.
package prune

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Options say what to look at, and what to keep.
type Options struct {
	Project images.Project
	// Protect lists the roles whose sandboxes are kept.
	Protect []string
	// MinAge is how long a sandbox stays after the last thing that happened to it.
	MinAge time.Duration
	// KeepFailed is how long a sandbox stays after its command failed.
	KeepFailed time.Duration
	// Idle, if it is set, gives up a sandbox with no live owner or lease that has been quiet for so long.
	Idle *time.Duration
	// IncludeKept also removes kept sandboxes, and images that are kept because they are newer or for a rollback.
	IncludeKept bool
	// HistoryFile, if it is set, is where removals are recorded.
	HistoryFile string

	// Run narrows the plan to one run's sandboxes, and the images that only they use.
	Run string
	// Images narrows the plan's images to those with these names.
	Images        []string
	SkipSandboxes bool
	SkipImages    bool
	// BuildCache adds the build cache, which every build on the engine shares.
	BuildCache bool
}

// Rules returns the rules by which sandboxes are judged. Every command gets its rules from here.
func (o Options) Rules() sandbox.Rules {
	return sandbox.Rules{
		Project: o.Project.Name, Protect: o.Protect, MinAge: o.MinAge, KeepFailed: o.KeepFailed,
		Idle: o.Idle, IgnoreKept: o.IncludeKept,
	}
}

// Plan is what a prune would do. It changes nothing until it is applied.
type Plan struct {
	stages  []stage
	cache   *cacheStage
	history *history.Log
}

// stage is the part of a plan for one kind of thing. What one stage removes may let a later stage remove more.
type stage interface {
	items() []Item
	// measure fills in what the pending items would free, where that can be found out.
	measure(ctx context.Context)
	// apply returns what became of each item.
	apply(ctx context.Context) []Item
}

// NewPlan reads the engine and judges what it finds.
func NewPlan(ctx context.Context, api client.APIClient, options Options) (*Plan, error) {
	return NewPlanOn(ctx, docker.New(api), options)
}

// NewPlanOn is NewPlan for any back end. It is for package harness: other modules cannot name the back end's type.
func NewPlanOn(ctx context.Context, b backend.Backend, options Options) (*Plan, error) {
	if options.Project.Name == "" {
		return nil, errors.New("the project has no name")
	}
	// Only Docker has images, a build cache, proxies and helper containers.
	api, notDocker := docker.API(b, "pruning the build cache")
	if options.BuildCache && notDocker != nil {
		return nil, notDocker
	}
	// The stages plan from one reading of the engine. When they act, they read the engine itself.
	snapshot := engine.Snapshot(api)
	p := &Plan{history: history.NewLog(options.HistoryFile)}

	var going []backend.Sandbox
	if !options.SkipSandboxes {
		survey, err := b.List(ctx, backend.Query{Project: options.Project.Name, Run: options.Run, Idle: options.Idle})
		if err != nil {
			return nil, err
		}
		sandboxes := planSandboxes(lifecycle.Remover{Backend: b, Host: survey.Host, Rules: options.Rules(), History: p.history}, survey)
		p.stages, going = append(p.stages, sandboxes), sandboxes.going()

		if options.Run == "" {
			remains, err := planRemains(ctx, b, snapshot, options.Project.Name, survey)
			if err != nil {
				return nil, err
			}
			p.stages = append(p.stages, remains...)
		}
	}
	if !options.SkipImages && notDocker == nil {
		stage, err := planImages(ctx, api, snapshot, options, going, p.history)
		if err != nil {
			return nil, err
		}
		p.stages = append(p.stages, stage)
	}
	if options.BuildCache {
		p.cache = &cacheStage{api: api}
		p.stages = append(p.stages, p.cache)
	}
	return p, context.Cause(ctx)
}

// Items lists everything that was judged, with what would be done to it and why.
func (p *Plan) Items() []Item {
	var all []Item
	for _, s := range p.stages {
		all = append(all, s.items()...)
	}
	return all
}

// Empty reports whether applying the plan would do nothing.
func (p *Plan) Empty() bool { return !slices.ContainsFunc(p.Items(), Item.Pending) }

// Measure finds out what each item would free. The engine walks files for that, so call it only to show the sizes.
func (p *Plan) Measure(ctx context.Context) {
	for _, s := range p.stages {
		s.measure(ctx)
	}
}

// Apply carries out the plan, and returns what became of each item. It touches only the IDs in the plan, judges each
// again just before it acts, and never does more than was planned. One failure does not stop the rest.
func (p *Plan) Apply(ctx context.Context) []Item {
	if p.cache != nil {
		p.cache.measure(ctx)
	}
	var all []Item
	for _, s := range p.stages {
		all = append(all, s.apply(ctx)...)
	}
	return withHistoryFailure(all, p.history)
}

func withHistoryFailure(items []Item, log *history.Log) []Item {
	if err := log.Err(); err != nil {
		return append(items, Item{Kind: History, Name: "history"}.failed(err))
	}
	return items
}
