package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
)

// ErrGone is the error of a sandbox that has been removed since it was last read.
var ErrGone = errors.New("it is already gone")

// Rereader gives the facts of sandboxes afresh, just before something is done to each.
type Rereader struct {
	api   client.APIClient
	host  engine.Host
	idle  *time.Duration
	marks engine.Fresh[marks.Index]
}

// NewRereader serves one pass over a project's sandboxes. idle is as in Query.
func NewRereader(api client.APIClient, host engine.Host, project string, idle *time.Duration, only ...marks.Filter) *Rereader {
	r := &Rereader{api: api, host: host, idle: idle}
	r.marks.Read = func(ctx context.Context) (marks.Index, error) { return marks.Read(ctx, api, project, only...) }
	return r
}

// Reread returns s as it is now, with every mark written before since, a time on the client's clock.
// A sandbox that was stopped comes with the size of its writable layer.
func (r *Rereader) Reread(ctx context.Context, s Sandbox, since time.Time) (Sandbox, error) {
	// The watching comes first, because it takes a second in which the other facts could change.
	if r.idle != nil && s.Quiet {
		watched := []Sandbox{s}
		findQuiet(ctx, r.api, watched, *r.idle, r.host.Now())
		s = watched[0]
	}
	inspect := engine.InspectSized
	if s.Running() {
		inspect = engine.Inspect
	}
	details, err := inspect(ctx, r.api, s.ID)
	if errdefs.IsNotFound(err) {
		return s, ErrGone
	}
	if err != nil {
		return s, fmt.Errorf("inspecting it: %w", err)
	}
	index, err := r.marks.Get(ctx, since)
	if err != nil {
		return s, err
	}
	s.complete(ctx, r.api, r.host, index, details, nil)
	return s, nil
}
