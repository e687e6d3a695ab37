// Package retire is the one way in which a sandbox goes, whichever command decided that it should.
package retire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/sandbox"
)

const recordedLines = 20

// ErrStarted comes with the engine's refusal to remove a sandbox that was started after it was judged.
var ErrStarted = errors.New("it was started")

// Order is a decision to remove a sandbox.
type Order struct {
	Reason string
	// Force kills one that runs. Without it, the engine refuses one that has been started since it was judged.
	Force   bool
	History *history.Log
}

// Sandbox records a sandbox, and then removes it with all that is its own.
func Sandbox(ctx context.Context, api client.APIClient, s sandbox.Sandbox, order Order) error {
	var entry history.Entry
	if order.History != nil {
		entry = describe(ctx, api, s, order.Reason)
		// A sandbox is not held back for a log that cannot be read: what was stored before is recorded instead.
		entry.Refusals, _ = egress.RefusalsOf(ctx, api, s.Project(), s, egress.StoreBeside(order.History.Path()))
		order.History.Add(entry)
	}
	noted, err := noteVolumes(ctx, api, s)
	if err == nil {
		err = remove(ctx, api, s, order.Force)
	}
	if err != nil {
		// After a lost answer it may be gone all the same, and then the entry is all that is left of it.
		ctx = context.WithoutCancel(ctx)
		if c, lookup := engine.Inspect(ctx, api, s.ID); lookup == nil && !engine.BeingRemoved(c) {
			order.History.Withdraw(entry)
			if !s.Running() && s.Details != nil && c.State.StartedAt != s.Details.State.StartedAt {
				err = fmt.Errorf("%w: %w", ErrStarted, err)
			}
			err = errors.Join(err, marks.Remove(ctx, api, noted...))
		}
		return err
	}
	egress.StoreBeside(order.History.Path()).Forget(s.ID)
	// The engine only logs a volume that it failed to remove, so each is asked for once more.
	s.Marks = slices.Concat(s.Marks, noted)
	return Remains(ctx, api, s)
}

// noteVolumes lets the next prune finish the job if the engine crashes between removing a container and its volumes.
func noteVolumes(ctx context.Context, api client.APIClient, s sandbox.Sandbox) (marks.Set, error) {
	if s.Details == nil || len(engine.AnonymousVolumes(s.Details)) == 0 {
		return nil, nil
	}
	mark := s.NewMark(marks.Volumes)
	mark.Fields[marks.Names] = strings.Join(engine.AnonymousVolumes(s.Details), " ")
	mark, err := marks.Put(ctx, api, mark, nil)
	if err != nil {
		return nil, engine.IgnoreFullDisk(err)
	}
	return marks.Set{mark}, nil
}

// Mark removes a mark that has outlived its subject, and first any volumes that it names.
func Mark(ctx context.Context, api client.APIClient, m marks.Mark) error {
	if m.Kind == marks.Volumes && !m.Foreign {
		for name := range strings.FieldsSeq(m.Fields[marks.Names]) {
			if err := engine.RemoveVolume(ctx, api, name); err != nil {
				return fmt.Errorf("removing volume %.12s: %w", name, err)
			}
		}
	}
	return marks.Remove(ctx, api, m)
}

func remove(ctx context.Context, api client.APIClient, s sandbox.Sandbox, force bool) error {
	if s.Running() && !force {
		if err := sandbox.Stop(ctx, api, s); err != nil {
			return err
		}
	}
	if err := engine.RemoveContainer(ctx, api, s.ID, force); err != nil {
		return fmt.Errorf("removing it: %w", err)
	}
	return nil
}

// Remains removes what a sandbox that is gone has left. The next prune finds whatever this misses.
func Remains(ctx context.Context, api client.APIClient, s sandbox.Sandbox) error {
	err := errors.Join(engine.Map(api, s.Marks, func(m marks.Mark) error { return Mark(ctx, api, m) })...)
	if egress.Guarded(s) {
		err = errors.Join(err, egress.Close(ctx, api, s.Labels))
	}
	if err != nil {
		return fmt.Errorf("it is removed, but not all that it left: %w", err)
	}
	return nil
}

func describe(ctx context.Context, api client.APIClient, s sandbox.Sandbox, reason string) history.Entry {
	entry := history.Entry{
		RemovedAt: time.Now().UTC(), Project: s.Project(), Kind: history.KindSandbox, ID: s.ID, Name: s.Name,
		Role: s.Role(), Run: s.Run(), Title: s.Mask(s.Title()), Image: s.Image, Reason: reason, OOMKilled: s.OOMKilled(),
	}
	if s.Exited() {
		entry.ExitCode = &s.ExitCode
	}
	var err error
	if entry.Logs, err = sandbox.LastLogs(ctx, api, s, recordedLines); err != nil {
		entry.Logs = []string{fmt.Sprintf("(its log could not be read: %v)", err)}
	}
	return entry
}
