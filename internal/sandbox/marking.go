package sandbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/marks"
	"github.com/docker-harness/docker-harness/internal/units"
)

// Keeping is the terms of a keep mark.
type Keeping struct {
	Reason string
	// For is nil for as long as the mark stays.
	For *time.Duration
	// IfFailed makes the mark count only once the sandbox has failed.
	IfFailed bool
}

// Keep marks a sandbox to be kept, in place of any earlier such mark.
func Keep(ctx context.Context, api client.APIClient, s Sandbox, terms Keeping) error {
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
	return protect(ctx, api, mark, s.Marks.Of(marks.Keep))
}

const ifFailed = "failed"

// Unkeep takes a sandbox's keep mark away.
func Unkeep(ctx context.Context, api client.APIClient, s Sandbox) error {
	return marks.Remove(ctx, api, s.Marks.Of(marks.Keep)...)
}

// Renew starts a sandbox's lease again, for ttl or else for as long as before, and undoes a release.
func Renew(ctx context.Context, api client.APIClient, s Sandbox, ttl *time.Duration) error {
	mark, lease := s.NewMark(marks.Renew), s.Lease()
	_, released := s.Released()
	switch {
	case ttl != nil:
		mark.Fields[marks.TTL] = units.Duration(*ttl)
	case lease.Err == nil && lease.TTL != "":
		mark.Fields[marks.TTL] = lease.TTL
	case !released:
		return errors.New("it has no lease that can be renewed: give it one with --ttl")
	}
	return protect(ctx, api, mark, slices.Concat(s.Marks.Of(marks.Renew), s.Marks.Of(marks.Release)))
}

// Release says that a sandbox is no longer in use, whatever its owner and lease say.
func Release(ctx context.Context, api client.APIClient, s Sandbox) error {
	_, err := marks.Put(ctx, api, s.NewMark(marks.Release), s.Marks.Of(marks.Release))
	return err
}

// protect writes a mark that a caller will rely on, and so reports a sandbox that went in the meantime.
func protect(ctx context.Context, api client.APIClient, mark marks.Mark, replaced marks.Set) error {
	mark, err := marks.Put(ctx, api, mark, replaced)
	if err != nil {
		return err
	}
	if _, err := engine.Inspect(ctx, api, mark.Sandbox); errdefs.IsNotFound(err) {
		return errors.Join(ErrGone, marks.Remove(ctx, api, mark))
	}
	return nil
}
