package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Marking is a change to the marks of sandboxes.
type Marking struct {
	// write returns the mark that it wrote, if any. safe is the result of safeFromPrunes.
	write func(ctx context.Context, store marks.Store, s backend.Sandbox, safe bool) (marks.Mark, error)
	// protects is set if the caller is going to rely on the sandbox not being removed.
	protects bool
}

// renewalUnconfirmed is the value of marks.If in a renewal that has not yet outlasted the prunes that were under way.
// It counts like any other renewal, but does not let a later keep or renewal skip its own wait.
const renewalUnconfirmed = "unconfirmed"

// Apply marks each sandbox of a survey, and returns an error or nil for each.
// It refuses the sandboxes that do not belong to the project.
func (m Marking) Apply(ctx context.Context, b backend.Backend, project string, survey backend.Survey) []error {
	type progress struct {
		sandbox backend.Sandbox
		safe    bool
		mark    marks.Mark
		err     error
	}
	all := make([]progress, len(survey.Sandboxes))
	for i, s := range survey.Sandboxes {
		all[i] = progress{sandbox: s, err: s.CheckBelongsTo(project)}
	}
	// Each step is finished for all the sandboxes before the next begins, so that they can share its requests.
	step := func(do func(*progress) error) {
		all = parallel.Map(b.Concurrency(), all, func(p progress) progress {
			if p.err == nil {
				p.err = do(&p)
			}
			return p
		})
	}

	step(func(p *progress) (err error) {
		p.safe = m.protects && safeFromPrunes(p.sandbox, survey.Host.Now())
		p.mark, err = m.write(ctx, b, p.sandbox, p.safe)
		return err
	})
	if m.protects {
		c := newConfirmation(ctx, b, project, survey)
		step(func(p *progress) error {
			// The owner must have been alive until the mark was written, and not only before.
			return c.waitForRemovals(p.sandbox, p.mark.ID, p.safe && safeFromPrunes(p.sandbox, survey.Host.Now()))
		})
		step(func(p *progress) error { return c.checkStillThere(ctx, p.sandbox) })
		step(func(p *progress) error { return confirmRenewal(ctx, b, p.mark) })
	}

	failures := make([]error, len(all))
	for i, p := range all {
		failures[i] = p.err
	}
	return failures
}

func confirmRenewal(ctx context.Context, store marks.Store, written marks.Mark) error {
	if written.Kind != marks.Renew || written.Fields[marks.If] != renewalUnconfirmed {
		return nil
	}
	confirmed := written
	confirmed.Fields = maps.Clone(written.Fields)
	delete(confirmed.Fields, marks.If)
	_, err := marks.Put(ctx, store, confirmed, marks.Set{written})
	return err
}

// KeepTerms say why and for how long a sandbox is kept.
type KeepTerms struct {
	Reason string
	// For is zero to keep the sandbox until the mark is removed.
	For time.Duration
	// IfFailed makes the mark count only if the sandbox's command fails.
	IfFailed bool
}

func (terms KeepTerms) write(ctx context.Context, store marks.Store, s backend.Sandbox, _ bool) (marks.Mark, error) {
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
	return marks.Put(ctx, store, mark, s.Marks.Of(marks.Keep))
}

// Keep marks sandboxes to be kept, in place of any earlier keep mark.
func Keep(terms KeepTerms) Marking { return Marking{write: terms.write, protects: true} }

// Unkeep removes keep marks.
func Unkeep() Marking {
	return Marking{write: func(ctx context.Context, store marks.Store, s backend.Sandbox, _ bool) (marks.Mark, error) {
		return marks.Mark{}, store.RemoveMarks(ctx, s.Marks.Of(marks.Keep)...)
	}}
}

// Renew starts leases again, and undoes a release. If ttl is nil, each lease is as long as before.
func Renew(ttl *time.Duration) Marking {
	write := func(ctx context.Context, store marks.Store, s backend.Sandbox, safe bool) (marks.Mark, error) {
		mark := s.NewMark(marks.Renew)
		switch {
		case ttl != nil:
			mark.Fields[marks.TTL] = units.Duration(*ttl)
		case s.Lease.Err == nil && s.Lease.TTL != "":
			mark.Fields[marks.TTL] = s.Lease.TTL
		case !s.IsReleased():
			return mark, errors.New("it has no lease that can be renewed: give it one with --ttl")
		}
		if !safe {
			mark.Fields[marks.If] = renewalUnconfirmed
		}
		return marks.Put(ctx, store, mark, slices.Concat(s.Marks.Of(marks.Renew), s.Marks.Of(marks.Release)))
	}
	return Marking{write: write, protects: true}
}

// Release says that sandboxes are no longer in use, whatever their owner and lease say.
func Release() Marking {
	return Marking{write: func(ctx context.Context, store marks.Store, s backend.Sandbox, _ bool) (marks.Mark, error) {
		return marks.Put(ctx, store, s.NewMark(marks.Release), s.Marks.Of(marks.Release))
	}}
}

// Disown lets a sandbox outlive its owner, as though it had been created without one.
func Disown(ctx context.Context, store marks.Store, s backend.Sandbox) error {
	_, err := marks.Put(ctx, store, s.NewMark(marks.Detach), nil)
	return err
}

// MarkCutShort makes a sandbox's command count as failed, whatever its exit code is.
func MarkCutShort(ctx context.Context, store marks.Store, s backend.Sandbox) error {
	_, err := marks.Put(ctx, store, s.NewMark(marks.CutShort), nil)
	return err
}
