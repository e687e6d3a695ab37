package sandbox

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// The engine has no transactions, so a prune and a keep each write first and read second.
// A prune announces itself and then reads the marks; a keep writes its mark and then looks for prunes.
// At least one sees the other: the prune spares the sandbox, or the keep waits to learn what became of it.

const (
	// announcedFor is short, and a long prune renews it. Otherwise a watch that lost
	// the engine before it could take its announcement down would hold up every keep.
	announcedFor = time.Minute
	// blindFor is how long a prune can act without knowing of a new mark: the life of a shared listing, and then some requests.
	blindFor = 3 * engine.LongestReuse
)

// AnnouncePrune must come before the marks are read for the last time. The function that it returns ends the announcement.
func AnnouncePrune(ctx context.Context, api client.APIClient, project string) (end func() error, err error) {
	ctx = context.WithoutCancel(ctx)
	claim := marks.NewClaim(marks.Prune, project, announcedFor)
	claim.Fields[marks.ID] = rand.Text()
	if claim, err = marks.Put(ctx, api, claim, nil); err != nil {
		// An engine with no room for this mark has none for a keep either, and needs the prune most.
		return func() error { return nil }, engine.IgnoreFullDisk(err)
	}
	running, stop := context.WithCancel(ctx)
	var renewals sync.WaitGroup
	renewals.Go(func() {
		for engine.Sleep(running, announcedFor/3) == nil {
			// One that fails is tried again before the old mark lapses.
			if next, _ := marks.Put(ctx, api, claim, marks.Set{claim}); next.ID != "" {
				claim = next
			}
		}
	})
	return func() error {
		stop()
		renewals.Wait()
		return marks.Remove(ctx, api, claim)
	}, nil
}

// awaitPrunes returns once no prune can be acting on what it read before the call.
func awaitPrunes(ctx context.Context, api client.APIClient, host engine.Host, project string) error {
	var earlier marks.Set
	for began, first := time.Now(), true; time.Since(began) < blindFor; first = false {
		announced, err := marks.ReadKind(ctx, api, marks.Prune)
		earlier = slices.DeleteFunc(announced, func(m marks.Mark) bool {
			later := !first && !slices.ContainsFunc(earlier, func(e marks.Mark) bool { return e.Fields[marks.ID] == m.Fields[marks.ID] })
			return later || m.Project != project || m.Lapsed(host.Now()) != ""
		})
		if err != nil || len(earlier) == 0 {
			return err
		}
		if err := engine.Sleep(ctx, min(50*time.Millisecond+time.Since(began)/4, time.Second)); err != nil {
			return err
		}
	}
	return nil
}

// beyondPrunes reports whether s is in use without a mark that was just written, so that a heartbeat never has to wait.
func (s Sandbox) beyondPrunes(now time.Time) bool {
	if _, released := s.released(); released {
		return false
	}
	stillOwned := s.Owner.State == owner.Alive && owner.Check(s.Labels[LabelOwner], now.Sub(s.Created)).State == owner.Alive
	return stillOwned || s.Lease().holds(now.Add(blindFor))
}
