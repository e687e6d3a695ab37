// Package watch looks after one project or all of them unattended: it prunes at intervals, and follows the engine's events.
package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Topic is what an event is about.
type Topic string

// The topics.
const (
	Engine       Topic = "engine"
	Prune        Topic = "prune"
	Limited      Topic = "capped"
	MemoryKill   Topic = "memory-kill"
	ProcessLimit Topic = "pids-limit"
	TimedOut     Topic = "timeout"
	Refused      Topic = "refused"
	Budget       Topic = "budget"
	Failure      Topic = "failure"
)

// Event is something that a watch did or saw.
type Event struct {
	Time time.Time
	// Project is set only by a watch of all projects, on what is about one of them.
	Project string `json:",omitempty"`
	Topic   Topic
	Name    string
	Detail  string
}

// Watch is one project's watch, or the watch of every project on an engine.
type Watch struct {
	// All chooses Projects in place of Client, which is then nil.
	All      bool
	Projects *harness.Projects
	// Client is reloaded for each piece of work, because harness.yaml may change while the watch runs.
	Client *harness.Client
	// Either API or Cluster is set. It is where the events come from.
	API      client.APIClient
	Cluster  backend.Cluster
	Every    time.Duration
	Prune    harness.PruneOptions
	Refusals refusal.Store
	// Report is called by one goroutine at a time.
	Report func(Event)

	reporting sync.Mutex
	workers   sync.WaitGroup
	// pruning lets one prune run at a time, and guards lastShortfalls.
	pruning        sync.Mutex
	lastShortfalls []string
	known          knownProjects
}

// Run watches until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	defer w.workers.Wait()
	w.reloadAll(ctx)
	w.workers.Go(func() { w.pruneAtIntervals(ctx) })
	if w.Cluster != nil {
		w.followCluster(ctx)
		return
	}
	w.workers.Go(func() { w.keepWithinBudget(ctx) })
	w.workers.Go(func() { w.collectRefusals(ctx) })
	w.workers.Go(func() { w.watchRunaways(ctx) })
	memoryKills := troubles{}
	feed := engine.Feed{
		API: w.API,
		Filters: w.sandboxFilter().
			Add("type", string(events.ContainerEventType)).
			Add("event", string(events.ActionStart), string(events.ActionOOM), string(events.ActionDie)),
		Connected: func() { w.catchUp(ctx) },
		Lost:      w.reportLoss,
		Event: func(m events.Message) {
			project := m.Actor.Attributes[sandbox.LabelProject]
			w.known.noteSandbox(m.Actor.Attributes["name"], project)
			switch m.Action {
			case events.ActionOOM:
				// The engine may send hundreds of events for one kill.
				if memoryKills.isNew(m.Actor.ID) {
					w.reportMemoryKill(m.Actor.Attributes["name"])
				}
			case events.ActionDie:
				w.workers.Go(func() { w.afterExit(ctx, m.Actor) })
			default:
				delete(memoryKills, m.Actor.ID)
				w.workers.Go(func() { w.applyLimits(ctx, w.reload(ctx, project), m.Actor.ID) })
			}
		},
	}
	feed.Follow(ctx)
}

// catchUp does what the events that have been missed would have led to.
func (w *Watch) catchUp(ctx context.Context) {
	w.report(Engine, "", "following the events of %s", w.subject())
	w.workers.Go(func() {
		for _, c := range w.reloadAll(ctx) {
			w.applyLimits(ctx, c)
		}
	})
}

func (w *Watch) reportLoss(err error) { w.report(Engine, "", "lost, and trying to reconnect: %v", err) }

// report is for what is about a sandbox, or about nothing with a name.
func (w *Watch) report(topic Topic, name, format string, args ...any) {
	w.reportOf(w.known.projectOf(name), topic, name, fmt.Sprintf(format, args...))
}

func (w *Watch) reportOf(project string, topic Topic, name, detail string) {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	if !w.All {
		project = ""
	}
	w.Report(Event{Time: time.Now().UTC(), Project: project, Topic: topic, Name: name, Detail: detail})
}

func (w *Watch) reportFailure(ctx context.Context, name, doing string, err error) {
	if ctx.Err() == nil {
		w.report(Failure, name, "%s: %s", doing, text.ErrorOnOneLine(err))
	}
}

// applyLimits gives a project's limits to the sandboxes with these IDs, or else to all. It does nothing if c is nil.
func (w *Watch) applyLimits(ctx context.Context, c *harness.Client, ids ...string) {
	const doing = "applying limits"
	if c == nil {
		return
	}
	_, outcomes, err := c.ApplyLimits(ctx, harness.ApplyLimitsOptions{Names: ids})
	// A container may be gone by now, or may have its label only from its image.
	if err != nil && len(outcomes) == 0 && !errors.Is(err, sandbox.ErrNotFound) {
		w.reportFailure(ctx, "", doing, err)
	}
	for _, o := range outcomes {
		if o.Err == nil {
			w.reportOf(c.Project(), Limited, o.Name, o.After.String())
		} else if !errdefs.IsNotFound(o.Err) {
			w.reportFailure(ctx, o.Name, doing, o.Err)
		}
	}
}
