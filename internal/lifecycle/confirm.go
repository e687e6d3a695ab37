package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// stopGrace is how long after its stop timeout the engine may take to kill and remove a sandbox.
const stopGrace = 15 * time.Second

// confirmation finds out whether sandboxes that have just been given a protecting mark are going to stay.
type confirmation struct {
	backend backend.Backend
	host    backend.Host
	// Each of these asks the engine once for all the sandboxes.
	marksAfterWriting, marksAfterWaiting func() (marks.Index, error)
	prunesHaveEnded, ownersHaveEnded     func() error
}

func newConfirmation(ctx context.Context, b backend.Backend, project string, survey backend.Survey) confirmation {
	w := pruneWait{store: b, host: survey.Host, project: project, limit: maxPruneWait}
	for _, s := range survey.Sandboxes {
		w.limit = max(w.limit, maxPruneWait+s.StopTimeout)
	}
	filter := marks.Filter{Project: project}
	if len(survey.Sandboxes) == 1 {
		filter.Sandbox = survey.Sandboxes[0].ID
	}
	read := func() (marks.Index, error) { return marks.Read(ctx, b, filter) }
	c := confirmation{backend: b, host: survey.Host, marksAfterWriting: sync.OnceValues(read)}
	c.prunesHaveEnded = sync.OnceValue(func() error { return w.wait(ctx, onlyUnused, evenInUse) })
	c.ownersHaveEnded = sync.OnceValue(func() error { return w.wait(ctx, evenInUse) })
	c.marksAfterWaiting = sync.OnceValues(read)
	return c
}

// waitForRemovals waits for every removal that could take s without having seen its new mark, which has the given ID.
func (c confirmation) waitForRemovals(s backend.Sandbox, markID string, wasSafe bool) error {
	index, err := c.marksAfterWriting()
	if err != nil {
		return fmt.Errorf("it is marked, but the mark cannot be read back: %w", err)
	}
	// Someone else may have released or renewed the sandbox between the first reading and the writing.
	changedMeanwhile := slices.ContainsFunc(index[s.ID], func(m marks.Mark) bool {
		isNew := m.ID != markID && !slices.ContainsFunc(s.Marks, func(old marks.Mark) bool { return old.ID == m.ID })
		return isNew && (m.Kind == marks.Release || m.Kind == marks.Renew || m.Kind == marks.Detach)
	})
	wait := c.prunesHaveEnded
	if wasSafe && !changedMeanwhile {
		wait = c.ownersHaveEnded
	}
	if err := wait(); err != nil {
		return fmt.Errorf("it is marked, but a prune that is under way may still take it: %w", err)
	}
	return nil
}

// checkStillThere reports a sandbox that was removed before its new mark could count, and removes that mark again.
// It must come after waitForRemovals has returned for every sandbox.
func (c confirmation) checkStillThere(ctx context.Context, s backend.Sandbox) error {
	index, err := c.marksAfterWaiting()
	if err == nil {
		err = c.waitForFatalStop(ctx, s, index[s.ID])
	}
	switch {
	case errors.Is(err, sandbox.ErrGone):
		useless := slices.Concat(index[s.ID].Of(marks.Keep), index[s.ID].Of(marks.Renew))
		return errors.Join(sandbox.ErrGone, c.backend.RemoveMarks(ctx, useless...))
	case err != nil:
		return fmt.Errorf("it is marked, but whether it is still there is not known: %w", err)
	}
	// An earlier removal that was cut short must not take the volumes of a sandbox that is now protected.
	return c.backend.RemoveMarks(ctx, index[s.ID].Of(marks.Volumes)...)
}

// waitForFatalStop inspects the sandbox. If a stop that removes it has been sent, it waits for the outcome,
// because the engine goes on with that stop even if the prune has been killed.
func (c confirmation) waitForFatalStop(ctx context.Context, s backend.Sandbox, current marks.Set) error {
	var until time.Time
	if stop, found := current.Latest(marks.Stop); found && stop.Fields[marks.If] == stopRemoves {
		until = stop.Created.Add(s.StopTimeout + stopGrace)
	}
	for {
		now, err := c.backend.Inspect(ctx, s, backend.InspectOptions{})
		switch {
		case err != nil:
			return err
		case now.BeingRemoved(), now.AutoRemove && now.Exited():
			return sandbox.ErrGone
		case c.host.Now().After(until):
			return nil
		}
		if err := parallel.Sleep(ctx, 250*time.Millisecond); err != nil {
			return err
		}
	}
}
