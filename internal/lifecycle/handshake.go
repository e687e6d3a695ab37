package lifecycle

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// The engine has no transactions, so a removal and a keep each write first and read second.
// A removal writes a prune claim, and then reads the marks. A keep writes its mark, and then looks for prune claims.
// At least one sees the other: either the removal spares the sandbox, or the keep waits to learn what became of it.

const (
	// pruneClaimPeriod is short, and a long prune renews its claim. Otherwise a watch that lost
	// the engine before it could remove its claim would delay every keep.
	pruneClaimPeriod = time.Minute
	// maxPruneWait is how long a prune can act without knowing about a new mark:
	// the life of a shared listing of marks, and then some requests.
	maxPruneWait = 3 * parallel.LongestReuse
)

// claimPrune must be called before the marks are read for the last time. The function that it returns ends the claim.
func claimPrune(ctx context.Context, store marks.Store, project string) (end func() error, err error) {
	ctx = context.WithoutCancel(ctx)
	claim := marks.NewClaim(marks.Prune, project, pruneClaimPeriod)
	claim.Fields[marks.ID] = rand.Text()
	if claim, err = marks.Put(ctx, store, claim, nil); err != nil {
		// An engine with no space for this mark has none for a keep either, and it needs the prune most.
		return func() error { return nil }, marks.IgnoreFullDisk(err)
	}

	running, stop := context.WithCancel(ctx)
	var renewals sync.WaitGroup
	renewals.Go(func() {
		for parallel.Sleep(running, pruneClaimPeriod/3) == nil {
			// If a renewal fails, there is time for another before the claim expires.
			claim, _ = marks.Put(ctx, store, claim, marks.Set{claim})
		}
	})
	return func() error {
		stop()
		renewals.Wait()
		return store.RemoveMarks(ctx, claim)
	}, nil
}

// waitForPrunes returns once no prune can still be acting on marks that it read before the call.
func waitForPrunes(ctx context.Context, store marks.Store, host backend.Host, project string) error {
	var waitingFor map[string]bool
	for began := time.Now(); time.Since(began) < maxPruneWait; {
		claims, err := store.ListMarks(ctx, marks.Filter{Project: project, Kind: marks.Prune})
		if err != nil {
			return err
		}
		// A prune that began after the first look has seen the new mark.
		running := map[string]bool{}
		for _, claim := range claims.Of(marks.Prune) {
			id := claim.Fields[marks.ID]
			if claim.Expired(host.Now()) == "" && (waitingFor == nil || waitingFor[id]) {
				running[id] = true
			}
		}
		if waitingFor = running; len(running) == 0 {
			return nil
		}
		if err := parallel.Sleep(ctx, min(50*time.Millisecond+time.Since(began)/4, time.Second)); err != nil {
			return err
		}
	}
	return nil
}

// safeFromPrunes reports whether s is in use even without the mark that was just written.
// A regular renewal therefore never has to wait for a prune.
func safeFromPrunes(s backend.Sandbox, now time.Time) bool {
	if s.IsReleased() {
		return false
	}
	wasOwned := s.Owner.State == sandbox.OwnerAlive
	s.CheckOwner(now)
	return wasOwned && s.Owner.State == sandbox.OwnerAlive || s.Lease.Active(now.Add(maxPruneWait))
}
