package sandbox

import (
	"context"
	"slices"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/marks"
	"github.com/docker-harness/docker-harness/internal/owner"
)

// The engine has no transactions, so a prune and a keep each write first and read second.
// A prune announces itself and then reads the marks; a keep writes its mark and then looks for prunes.
// At least one sees the other: the prune spares the sandbox, or the keep waits to learn what became of it.

const (
	// longestPrune ends the announcement of a prune that was killed on a host where its process cannot be checked.
	longestPrune = time.Hour
	// blindFor is how long a prune can act without knowing of a new mark: the life of a shared listing, and then some requests.
	blindFor = 3 * engine.LongestReuse
)

// AnnouncePrune must come before the marks are read for the last time. The function that it returns ends the announcement.
func AnnouncePrune(ctx context.Context, api client.APIClient, project string) (end func() error, err error) {
	ctx = context.WithoutCancel(ctx)
	claim, err := marks.Put(ctx, api, marks.NewClaim(marks.Prune, project, longestPrune), nil)
	if err != nil {
		// An engine with no room for this mark has none for a keep either, and needs the prune most.
		return func() error { return nil }, engine.IgnoreFullDisk(err)
	}
	return func() error { return marks.Remove(ctx, api, claim) }, nil
}

// awaitPrunes returns once no prune can be acting on what it read before the call.
func awaitPrunes(ctx context.Context, api client.APIClient, host engine.Host, project string) error {
	var earlier marks.Set
	for began, first := time.Now(), true; time.Since(began) < blindFor; first = false {
		announced, err := marks.ReadKind(ctx, api, marks.Prune)
		earlier = slices.DeleteFunc(announced, func(m marks.Mark) bool {
			later := !first && !slices.ContainsFunc(earlier, func(e marks.Mark) bool { return e.ID == m.ID })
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
	if _, released := s.Released(); released {
		return false
	}
	stillOwned := s.Owner.State == owner.Alive && owner.Check(s.Labels[LabelOwner], now.Sub(s.Created)).State == owner.Alive
	return stillOwned || s.Lease().Holds(now.Add(blindFor))
}
