// Package watch looks after a project unattended: it prunes at intervals, and follows the engine's events.
package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
)

// Topic is what an event is about.
type Topic string

// The topics.
const (
	Engine     Topic = "engine"
	Prune      Topic = "prune"
	Capped     Topic = "capped"
	MemoryKill Topic = "memory-kill"
	Refused    Topic = "refused"
	Failure    Topic = "failure"
)

// Event is something that a watch did or saw.
type Event struct {
	Time   time.Time
	Topic  Topic
	Name   string
	Detail string
}

// Settings are read again for each piece of work, because a checkout moves on while a watch runs.
type Settings struct {
	Prune  prune.Options
	Limits limits.Project
}

// Watch is one project's watch.
type Watch struct {
	API      client.APIClient
	Project  string
	Every    time.Duration
	Settings func() (Settings, error)
	Refusals egress.Store
	// Report is called by one goroutine at a time.
	Report func(Event)

	reporting sync.Mutex
	workers   sync.WaitGroup
	// lastGood stands in for settings that have a mistake, when capping.
	lastGood limits.Project
}

// firstRetry is how long after a failure a pass is tried again. The pause doubles up to the interval.
const firstRetry = 5 * time.Second

// Run watches until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	defer w.workers.Wait()
	w.workers.Go(func() { w.pruneAtIntervals(ctx) })
	w.workers.Go(func() { w.collectRefusals(ctx) })
	feed := engine.Feed{
		API: w.API,
		Filters: engine.Labelled(sandbox.LabelProject+"="+w.Project).
			Add("type", string(events.ContainerEventType)).
			Add("event", string(events.ActionStart), string(events.ActionOOM)),
		Connected: func() {
			w.report(Engine, "", "following the events of project %s", w.Project)
			w.workers.Go(func() { w.cap(ctx) })
		},
		Lost: func(err error) { w.report(Engine, "", "lost, and trying to reconnect: %v", err) },
		Event: func(m events.Message) {
			if m.Action == events.ActionOOM {
				w.report(MemoryKill, m.Actor.Attributes["name"], "a process in it was killed for memory")
			} else {
				w.workers.Go(func() { w.cap(ctx, m.Actor.ID) })
			}
		},
	}
	feed.Follow(ctx)
}

func (w *Watch) report(topic Topic, name, format string, args ...any) {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	w.Report(Event{Time: time.Now().UTC(), Topic: topic, Name: name, Detail: fmt.Sprintf(format, args...)})
}

func (w *Watch) failure(ctx context.Context, name, doing string, err error) {
	if ctx.Err() == nil {
		w.report(Failure, name, "%s: %s", doing, text.Joined(err))
	}
}

// cap applies the project's caps to the sandboxes with these IDs, or to all.
func (w *Watch) cap(ctx context.Context, ids ...string) {
	_, outcomes, err := limits.Apply(ctx, w.API, w.limits(), ids, false)
	// A container may be gone by now, or have its label only from its image.
	if _, unknown := errors.AsType[sandbox.UnknownError](err); err != nil && !unknown {
		w.failure(ctx, "", "capping", err)
	}
	for _, o := range outcomes {
		if o.Err == nil {
			w.report(Capped, o.Name, "%s", o.After)
		} else if !errdefs.IsNotFound(o.Err) {
			w.failure(ctx, o.Name, "capping", o.Err)
		}
	}
}

func (w *Watch) limits() limits.Project {
	settings, err := w.Settings()
	w.reporting.Lock()
	defer w.reporting.Unlock()
	if err == nil {
		w.lastGood = settings.Limits
	}
	w.lastGood.Name = w.Project
	return w.lastGood
}

func (w *Watch) pruneAtIntervals(ctx context.Context) {
	for retry := firstRetry; ; {
		pause := w.Every
		if w.prune(ctx) {
			retry = firstRetry
		} else {
			pause, retry = min(retry, w.Every), min(2*retry, w.Every)
		}
		if engine.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// prune makes one pass, and reports whether all of it worked.
func (w *Watch) prune(ctx context.Context) bool {
	settings, err := w.Settings()
	if err != nil {
		w.failure(ctx, "", "not pruning", err)
		return false
	}
	plan, err := prune.NewPlan(ctx, w.API, settings.Prune)
	if err != nil {
		w.failure(ctx, "", "not pruning", err)
		return false
	}
	items := plan.Apply(ctx)
	for _, item := range items {
		if item.Action != prune.Keep || item.Unreadable {
			w.report(Prune, item.Name, "%s: %s", item.Action, item.Reason)
		}
	}
	w.report(Prune, "", "%s", prune.Summary(items))
	return !slices.ContainsFunc(items, func(item prune.Item) bool { return item.Action == prune.Failed })
}
