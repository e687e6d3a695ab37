package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Marking is a change to the marks of sandboxes.
type Marking struct {
	write func(context.Context, client.APIClient, Sandbox) error
	// protects is set if the caller will rely on the sandbox staying.
	protects bool
}

// Apply marks each sandbox of a survey, and returns the error of each. It refuses those that are not project's.
func (m Marking) Apply(ctx context.Context, api client.APIClient, project string, survey Survey) []error {
	failures := engine.Map(api, survey.Sandboxes, func(s Sandbox) error {
		if err := s.Changeable(project); err != nil {
			return err
		}
		return m.write(ctx, api, s)
	})
	if !m.protects {
		return failures
	}
	passed := sync.OnceValue(func() error { return awaitPrunes(ctx, api, survey.Host, project) })
	written := sync.OnceValues(func() (marks.Index, error) { return marks.Read(ctx, api, project) })
	for i, err := range engine.Map(api, survey.Sandboxes, func(s Sandbox) error {
		if !s.Of(project) {
			return nil
		}
		if !s.beyondPrunes(survey.Host.Now()) {
			if err := passed(); err != nil {
				return fmt.Errorf("it is marked, but a prune that is under way may still take it: %w", err)
			}
		}
		return confirm(ctx, api, s, written)
	}) {
		failures[i] = cmp.Or(failures[i], err)
	}
	return failures
}

// confirm reports a sandbox that went before its mark could count, and takes that mark away again.
func confirm(ctx context.Context, api client.APIClient, s Sandbox, written func() (marks.Index, error)) error {
	c, err := engine.Inspect(ctx, api, s.ID)
	switch {
	case errdefs.IsNotFound(err):
		index, err := written()
		return errors.Join(ErrGone, err, marks.Remove(ctx, api, slices.Concat(index[s.ID].Of(marks.Keep), index[s.ID].Of(marks.Renew))...))
	case err != nil:
		return fmt.Errorf("it is marked, but whether it is still there is not known: %w", err)
	case engine.BeingRemoved(c):
		return ErrGone
	}
	// A removal that was cut short no longer speaks for its volumes.
	return marks.Remove(ctx, api, s.Marks.Of(marks.Volumes)...)
}

// Keeping is the terms of a keep mark.
type Keeping struct {
	Reason string
	// For is nil for as long as the mark stays.
	For *time.Duration
	// IfFailed makes the mark count only once the sandbox has failed.
	IfFailed bool
}

const ifFailed = "failed"

// Write marks a sandbox in place of any earlier keep mark. It is enough only for one that is in use; Keep is for any.
func (terms Keeping) Write(ctx context.Context, api client.APIClient, s Sandbox) error {
	mark := s.NewMark(marks.Keep)
	if terms.Reason != "" {
		mark.Fields[marks.Reason] = terms.Reason
	}
	if terms.For != nil {
		mark.Fields[marks.For] = units.Duration(*terms.For)
	}
	if terms.IfFailed {
		mark.Fields[marks.If] = ifFailed
	}
	_, err := marks.Put(ctx, api, mark, s.Marks.Of(marks.Keep))
	return err
}

// Keep marks sandboxes to be kept.
func Keep(terms Keeping) Marking { return Marking{write: terms.Write, protects: true} }

// Unkeep takes keep marks away.
func Unkeep() Marking {
	return Marking{write: func(ctx context.Context, api client.APIClient, s Sandbox) error {
		return marks.Remove(ctx, api, s.Marks.Of(marks.Keep)...)
	}}
}

// Renew starts leases again, for ttl or else for as long as before, and undoes a release.
func Renew(ttl *time.Duration) Marking {
	return Marking{protects: true, write: func(ctx context.Context, api client.APIClient, s Sandbox) error {
		mark, lease := s.NewMark(marks.Renew), s.Lease()
		_, released := s.released()
		switch {
		case ttl != nil:
			mark.Fields[marks.TTL] = units.Duration(*ttl)
		case lease.Err == nil && lease.TTL != "":
			mark.Fields[marks.TTL] = lease.TTL
		case !released:
			return errors.New("it has no lease that can be renewed: give it one with --ttl")
		}
		_, err := marks.Put(ctx, api, mark, slices.Concat(s.Marks.Of(marks.Renew), s.Marks.Of(marks.Release)))
		return err
	}}
}

// Release says that sandboxes are no longer in use, whatever their owner and lease say.
func Release() Marking {
	return Marking{write: func(ctx context.Context, api client.APIClient, s Sandbox) error {
		_, err := marks.Put(ctx, api, s.NewMark(marks.Release), s.Marks.Of(marks.Release))
		return err
	}}
}
