package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Marking is a change to the marks of sandboxes.
type Marking struct {
	write func(context.Context, marks.Store, backend.Sandbox) error
	// protects is set if the caller is going to rely on the sandbox not being removed.
	protects bool
}

// Apply marks each sandbox of a survey, and returns an error or nil for each.
// It refuses the sandboxes that do not belong to the project.
func (m Marking) Apply(ctx context.Context, b backend.Backend, project string, survey backend.Survey) []error {
	failures := parallel.Map(b.Concurrency(), survey.Sandboxes, func(s backend.Sandbox) error {
		if err := s.CheckBelongsTo(project); err != nil {
			return err
		}
		return m.write(ctx, b, s)
	})
	if !m.protects {
		return failures
	}

	prunesHaveEnded := sync.OnceValue(func() error { return waitForPrunes(ctx, b, survey.Host, project) })
	written := sync.OnceValues(func() (marks.Index, error) { return marks.Read(ctx, b, marks.Filter{Project: project}) })
	lost := parallel.Map(b.Concurrency(), survey.Sandboxes, func(s backend.Sandbox) error {
		if !s.BelongsTo(project) {
			return nil
		}
		if !safeFromPrunes(s, survey.Host.Now()) {
			if err := prunesHaveEnded(); err != nil {
				return fmt.Errorf("it is marked, but a prune that is under way may still take it: %w", err)
			}
		}
		return checkStillThere(ctx, b, s, written)
	})
	for i := range failures {
		failures[i] = cmp.Or(failures[i], lost[i])
	}
	return failures
}

// checkStillThere reports a sandbox that was removed before its new mark could count, and removes that mark again.
func checkStillThere(ctx context.Context, b backend.Backend, s backend.Sandbox, written func() (marks.Index, error)) error {
	now, err := b.Inspect(ctx, s, backend.InspectOptions{})
	switch {
	case errors.Is(err, sandbox.ErrGone):
		index, err := written()
		useless := slices.Concat(index[s.ID].Of(marks.Keep), index[s.ID].Of(marks.Renew))
		return errors.Join(sandbox.ErrGone, err, b.RemoveMarks(ctx, useless...))
	case err != nil:
		return fmt.Errorf("it is marked, but whether it is still there is not known: %w", err)
	case beingRemoved(now):
		return sandbox.ErrGone
	}
	// An earlier removal that was cut short must not take the volumes of a sandbox that is now protected.
	return b.RemoveMarks(ctx, s.Marks.Of(marks.Volumes)...)
}

// KeepTerms say why and for how long a sandbox is kept.
type KeepTerms struct {
	Reason string
	// For is zero to keep the sandbox until the mark is removed.
	For time.Duration
	// IfFailed makes the mark count only if the sandbox's command fails.
	IfFailed bool
}

func (terms KeepTerms) write(ctx context.Context, store marks.Store, s backend.Sandbox) error {
	mark := s.NewMark(marks.Keep)
	if terms.Reason != "" {
		mark.Fields[marks.Reason] = terms.Reason
	}
	if terms.For > 0 {
		mark.Fields[marks.For] = units.Duration(terms.For)
	}
	if terms.IfFailed {
		mark.Fields[marks.If] = marks.IfFailed
	}
	_, err := marks.Put(ctx, store, mark, s.Marks.Of(marks.Keep))
	return err
}

// Keep marks sandboxes to be kept, in place of any earlier keep mark.
func Keep(terms KeepTerms) Marking { return Marking{write: terms.write, protects: true} }

// Unkeep removes keep marks.
func Unkeep() Marking {
	return Marking{write: func(ctx context.Context, store marks.Store, s backend.Sandbox) error {
		return store.RemoveMarks(ctx, s.Marks.Of(marks.Keep)...)
	}}
}

// Renew starts leases again, and undoes a release. If ttl is nil, each lease is as long as before.
func Renew(ttl *time.Duration) Marking {
	return Marking{protects: true, write: func(ctx context.Context, store marks.Store, s backend.Sandbox) error {
		mark := s.NewMark(marks.Renew)
		switch {
		case ttl != nil:
			mark.Fields[marks.TTL] = units.Duration(*ttl)
		case s.Lease.Err == nil && s.Lease.TTL != "":
			mark.Fields[marks.TTL] = s.Lease.TTL
		case !s.IsReleased():
			return errors.New("it has no lease that can be renewed: give it one with --ttl")
		}
		_, err := marks.Put(ctx, store, mark, slices.Concat(s.Marks.Of(marks.Renew), s.Marks.Of(marks.Release)))
		return err
	}}
}

// Release says that sandboxes are no longer in use, whatever their owner and lease say.
func Release() Marking {
	return Marking{write: func(ctx context.Context, store marks.Store, s backend.Sandbox) error {
		_, err := marks.Put(ctx, store, s.NewMark(marks.Release), s.Marks.Of(marks.Release))
		return err
	}}
}

// Disown lets a sandbox outlive its owner, as though it had been created without one.
func Disown(ctx context.Context, store marks.Store, s backend.Sandbox) error {
	_, err := marks.Put(ctx, store, s.NewMark(marks.Detach), nil)
	return err
}
