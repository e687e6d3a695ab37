// Package prune plans the removal of what a project no longer needs, and applies the plan.
package prune

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

// Options say what to look at, and what to spare.
type Options struct {
	Project images.Project
	// Protect lists the roles to spare.
	Protect []string
	// MinAge is how long a sandbox stays after the last thing that happened to it.
	MinAge time.Duration
	// KeepFailed is how long a sandbox that failed stays.
	KeepFailed time.Duration
	// Idle, if set, gives up a sandbox with no live owner or lease that has been quiet for so long.
	Idle *time.Duration
	// IncludeKept also takes kept sandboxes, and images kept as newer or for a rollback.
	IncludeKept bool

	// HistoryFile is where removals are recorded, if it is set.
	HistoryFile string

	// Run narrows the plan to one run's sandboxes, and the images that they alone use.
	Run string
	// Images narrows the plan's images to those with these names.
	Images        []string
	SkipSandboxes bool
	SkipImages    bool
	// BuildCache adds the build cache, which every build on the engine shares.
	BuildCache bool
}

func (o Options) policy() sandbox.Policy {
	return sandbox.Policy{Project: o.Project.Name, Protect: o.Protect, MinAge: o.MinAge, KeepFailed: o.KeepFailed, Idle: o.Idle, IgnoreKept: o.IncludeKept}
}

// Plan is what a prune would do. It changes nothing until it is applied.
type Plan struct {
	stages  []stage
	cache   *cacheStage
	history *history.Log
}

// stage is the part of a plan for one kind of thing. A stage frees things for those after it.
type stage interface {
	items() []Item
	// measure fills in what the pending items would free, where that can be found.
	measure(ctx context.Context)
	// apply returns what became of each item.
	apply(ctx context.Context) []Item
}

// NewPlan reads the engine and judges what it finds.
func NewPlan(ctx context.Context, api client.APIClient, options Options) (*Plan, error) {
	if options.Project.Name == "" {
		return nil, errors.New("the project has no name")
	}
	p := &Plan{history: history.NewLog(options.HistoryFile)}
	// Stages plan from one reading. What they act on later is the engine itself.
	once := engine.Snapshot(api)
	var going []sandbox.Sandbox
	if !options.SkipSandboxes {
		survey, err := sandbox.Read(ctx, api, sandbox.Query{Project: options.Project.Name, Run: options.Run, Idle: options.Idle})
		if err != nil {
			return nil, err
		}
		sandboxes := planSandboxes(api, options, survey, p.history)
		going = sandboxes.going()
		p.stages = append(p.stages, sandboxes)
		if options.Run == "" {
			debris, err := planDebris(ctx, api, once, options.Project.Name, survey)
			if err != nil {
				return nil, err
			}
			p.stages = append(p.stages, debris...)
		}
	}
	if !options.SkipImages {
		stage, err := planImages(ctx, api, once, options, going, p.history)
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

// Measure finds what each item would free. The engine walks files for it, so it is left to callers that show it.
func (p *Plan) Measure(ctx context.Context) {
	for _, s := range p.stages {
		s.measure(ctx)
	}
}

// Apply carries out the plan, and returns what became of each item. It touches only the IDs in the plan,
// judges each afresh just before, and never does more to one than was planned. One failure does not stop the rest.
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

// step is an item with the facts that acting on it needs.
type step[T any] struct {
	Item

	subject T
}

type steps[T any] []step[T]

func (s steps[T]) items() []Item {
	items := make([]Item, len(s))
	for i := range s {
		items[i] = s[i].Item
	}
	return items
}

// each acts on the pending steps in parallel, and begins none after a cancellation.
func (s steps[T]) each(ctx context.Context, api client.APIClient, act func(Item, T) Item) []Item {
	return engine.Map(api, s, func(one step[T]) Item {
		switch {
		case !one.Pending():
			return one.Item
		case ctx.Err() != nil:
			return one.with(Keep, "interrupted before its turn")
		}
		return act(one.Item, one.subject)
	})
}
