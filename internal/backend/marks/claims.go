package marks

import (
	"context"
	"os"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// NewClaim returns a mark that counts until this process ends, or until the period is over.
func NewClaim(kind Kind, project string, period time.Duration) Mark {
	// Without a token the owner is unknown, and only the period ends the claim.
	token, _ := owner.Token(os.Getpid())
	return Mark{Kind: kind, Project: project, Fields: map[Field]string{Owner: token, For: units.Duration(period)}}
}

// Try finds out whether the store can keep marks, by writing a claim that protects nothing and removing it again.
func Try(ctx context.Context, store Store, project string) error {
	ctx = context.WithoutCancel(ctx)
	claim, err := Put(ctx, store, NewClaim(Build, project, time.Minute), nil)
	if err != nil {
		return err
	}
	return store.RemoveMarks(ctx, claim)
}

// Expired says why a claim no longer counts. It is empty for a claim that still counts, and for any other mark.
func (m Mark) Expired(now time.Time) string {
	period, err := units.ParseDuration(m.Fields[For])
	if m.Unknown || m.Kind == Keep || err != nil {
		return ""
	}
	if status := owner.Check(m.Fields[Owner], now.Sub(m.Created)); status.State == sandbox.OwnerDead {
		return "its " + status.Reason
	}
	if end := m.Created.Add(period); now.After(end) {
		return "it ended " + units.Ago(end, now)
	}
	return ""
}

// OwnerIsDead reports whether there is proof that the process which wrote a claim has ended.
func (m Mark) OwnerIsDead(now time.Time) bool {
	return owner.Check(m.Fields[Owner], now.Sub(m.Created)).State == sandbox.OwnerDead
}
