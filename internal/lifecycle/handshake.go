package lifecycle

import (
	"context"
	"crypto/rand"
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

// The engine has no transactions, so a removal and a keep each write first and read second.
// A removal writes a prune claim, and then reads the marks. A keep writes its mark, and then looks for prune claims.
// At least one sees the other: either the removal spares the sandbox, or the keep waits to learn what became of it.

const (
	// pruneClaimPeriod is short, and a long prune renews its claim. Otherwise a watch that lost
	// the engine before it could remove its claim would delay every keep.
	pruneClaimPeriod = time.Minute
	// maxPruneWait is how long a keep waits for a prune, on top of the sandbox's stop timeout, before it fails.
	maxPruneWait = time.Minute
	// leaseMargin is how much of a lease must be left for it to outlast the writing of a mark.
	leaseMargin = 30 * time.Second
)

// reach says which sandboxes the holder of a prune claim may remove.
type reach string

const (
	// onlyUnused is the reach of a prune.
	onlyUnused reach = ""
	// evenInUse is the reach of a removal that disregards the owner, such as the end of run.
	evenInUse reach = "in-use"
)

var errClaimLapsed = errors.New("this process could not tell others about the removal for over a minute, so it left the sandbox alone")

// pruneClaim makes each keep wait for a removal that may not have seen it.
type pruneClaim struct {
	store marks.Store
	stop  context.CancelFunc
	ended chan struct{}

	mutex   sync.Mutex
	mark    marks.Mark
	renewed time.Time
	lapsed  bool
}

// claimPrune must be called before the marks are read for the last time. The caller must end the claim.
// It returns nil without an error if the disk is full: a keep has no space for its mark then either.
func claimPrune(ctx context.Context, store marks.Store, project string, r reach) (*pruneClaim, error) {
	ctx = context.WithoutCancel(ctx)
	mark := marks.NewClaim(marks.Prune, project, pruneClaimPeriod)
	mark.Fields[marks.ID] = rand.Text()
	if r != onlyUnused {
		mark.Fields[marks.If] = string(r)
	}
	c := &pruneClaim{store: store, renewed: wallClock(), ended: make(chan struct{})}
	var err error
	if c.mark, err = marks.Put(ctx, store, mark, nil); err != nil {
		return nil, marks.IgnoreFullDisk(err)
	}

	var running context.Context
	running, c.stop = context.WithCancel(ctx)
	go func() {
		defer close(c.ended)
		for parallel.Sleep(running, pruneClaimPeriod/3) == nil {
			c.renew(ctx)
		}
	}()
	return c, nil
}

// wallClock, unlike the monotonic clock, goes on while a laptop sleeps.
func wallClock() time.Time { return time.Now().Round(0) }

// renew may fail once, because there is time for another try before the claim expires.
func (c *pruneClaim) renew(ctx context.Context) {
	began := wallClock()
	written, _ := marks.Put(ctx, c.store, c.mark, marks.Set{c.mark})
	if c.check() == nil && written.ID != c.mark.ID {
		c.mutex.Lock()
		c.renewed = began
		c.mutex.Unlock()
	}
	c.mark = written
}

// check fails for good once the claim has expired, since a keep may have come and gone in that time.
func (c *pruneClaim) check() error {
	if c == nil {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.lapsed = c.lapsed || time.Since(c.renewed) >= pruneClaimPeriod; c.lapsed {
		return errClaimLapsed
	}
	return nil
}

func (c *pruneClaim) end(ctx context.Context) error {
	if c == nil {
		return nil
	}
	c.stop()
	<-c.ended
	return c.store.RemoveMarks(context.WithoutCancel(ctx), c.mark)
}

// pruneWait is a wait for the removals that were under way when a mark was written.
type pruneWait struct {
	store   marks.Store
	host    backend.Host
	project string
	limit   time.Duration
}

// wait returns nil only when no removal with one of the reaches can still act on marks that it read before the call.
func (w pruneWait) wait(ctx context.Context, reaches ...reach) error {
	var waitingFor map[string]bool
	for began := time.Now(); ; {
		claims, err := w.store.ListMarks(ctx, marks.Filter{Project: w.project, Kind: marks.Prune})
		if err != nil {
			return err
		}
		running := map[string]bool{}
		for _, claim := range claims.Of(marks.Prune) {
			id := claim.Fields[marks.ID]
			switch {
			case !slices.Contains(reaches, reach(claim.Fields[marks.If])), claim.OwnerIsDead(w.host.Now()):
			// A prune that began after the first look has seen the new mark. One that stops renewing its claim
			// while it is waited for may only be stuck, so the wait goes on.
			case waitingFor == nil && claim.Expired(w.host.Now()) == "", waitingFor[id]:
				running[id] = true
			}
		}
		if waitingFor = running; len(running) == 0 {
			return nil
		}
		if time.Since(began) >= w.limit {
			return fmt.Errorf("it has not ended after %s", units.Duration(w.limit))
		}
		if err := parallel.Sleep(ctx, min(50*time.Millisecond+time.Since(began)/4, time.Second)); err != nil {
			return err
		}
	}
}

// safeFromPrunes reports whether every prune that is under way finds s in use, even without the mark that was just
// written. A regular renewal therefore never has to wait for a prune.
func safeFromPrunes(s backend.Sandbox, now time.Time) bool {
	// A renewal that is still waiting proves nothing: the prune that it waits for has not seen it.
	renewal, _ := s.Marks.Latest(marks.Renew)
	if s.IsReleased() || renewal.Fields[marks.If] == renewalUnconfirmed {
		return false
	}
	wasOwned := s.Owner.State == sandbox.OwnerAlive
	s.CheckOwner(now)
	return wasOwned && s.Owner.State == sandbox.OwnerAlive || s.Lease.Active(now.Add(leaseMargin))
}
