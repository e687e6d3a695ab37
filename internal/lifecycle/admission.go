package lifecycle

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
)

// Admission is one sandbox's wait for memory.
//
// A waiter first claims its memory with a mark, and then reads everyone's claims. It goes ahead only if there is
// enough memory beside all of them. Of any two waiters that race, at least one sees the other's claim.
type Admission struct {
	Store   marks.Store
	Meter   backend.MemoryMeter
	Host    backend.Host
	Project string
	// ID is the harness.id label that the sandbox will have. Once it has started, it is counted in place of its claim.
	ID string
	// Need is in bytes.
	Need int64

	claim *marks.Mark
}

// claimedMemory is the host's memory, with the claims of others added to Pending.
type claimedMemory struct {
	backend.Memory

	// haveClaim is set if our own claim is among the claims.
	haveClaim bool
	// claimedLater is the part of Pending that was claimed after our own claim.
	claimedLater int64
}

func (a *Admission) read(ctx context.Context) (claimedMemory, error) {
	// Claims are read first, so that a sandbox which starts in between is counted twice and never missed.
	claims, err := a.Store.ListMarks(ctx, marks.Filter{Kind: marks.Admit})
	if err != nil {
		return claimedMemory{}, err
	}
	// Owners are checked now for the same reason: one may start its sandbox and exit while the memory is read.
	claims = slices.DeleteFunc(claims.Of(marks.Admit), func(m marks.Mark) bool { return m.Expired(a.Host.Now()) != "" })
	bytesOf := func(m marks.Mark) int64 {
		bytes, _ := strconv.ParseInt(m.Fields[marks.Memory], 10, 64)
		return min(max(bytes, 0), a.Host.MemoryBytes)
	}
	enough := a.Need
	for _, m := range claims {
		enough += bytesOf(m)
	}

	var memory claimedMemory
	if memory.Memory, err = a.Meter.ReadMemory(ctx, enough, len(claims) > 0); err != nil {
		return memory, err
	}
	for _, m := range claims {
		switch {
		case memory.Started[m.Fields[marks.ID]]:
		case a.claim != nil && m.ID == a.claim.ID:
			memory.haveClaim = true
		case memory.haveClaim:
			memory.claimedLater += bytesOf(m)
			fallthrough
		default:
			memory.Pending += bytesOf(m)
		}
	}
	return memory, nil
}

// Check reads the memory once, and claims nothing.
func (a *Admission) Check(ctx context.Context) (memory backend.Memory, fits bool, err error) {
	read, err := a.read(ctx)
	return read.Memory, read.Free() >= a.Need, err
}

// Wait returns once there is enough memory, which stays claimed until Release. It calls waiting before each long pause.
func (a *Admission) Wait(ctx context.Context, waiting func(backend.Memory)) error {
	for {
		memory, err := a.read(ctx)
		fits := memory.Free() >= a.Need
		var pause time.Duration
		switch {
		case err != nil:
		case fits && memory.haveClaim:
			return nil
		case fits:
			err = a.writeClaim(ctx)
		case memory.haveClaim && memory.Total-memory.Used-memory.Pending+memory.claimedLater >= a.Need:
			// Only later claims are in the way, and those that do not fit are about to be withdrawn.
			pause = 200 * time.Millisecond
		default:
			err = a.Release(ctx)
			waiting(memory.Memory)
			pause = time.Second + rand.N(time.Second)
		}
		if err == nil {
			err = parallel.Sleep(ctx, pause)
		}
		if err != nil {
			return errors.Join(err, a.Release(ctx))
		}
	}
}

func (a *Admission) writeClaim(ctx context.Context) error {
	if err := a.Release(ctx); err != nil {
		return err
	}
	claim := marks.NewClaim(marks.Admit, a.Project, backend.GrowthPeriod)
	claim.Fields[marks.Memory], claim.Fields[marks.ID] = strconv.FormatInt(a.Need, 10), a.ID
	// An interruption must not leave a claim whose ID was never learned.
	claim, err := marks.Put(context.WithoutCancel(ctx), a.Store, claim, nil)
	if err == nil {
		a.claim = &claim
	}
	return err
}

// Release gives up the claim, if there is one. A nil Admission has none.
func (a *Admission) Release(ctx context.Context) error {
	if a == nil || a.claim == nil {
		return nil
	}
	claim := *a.claim
	a.claim = nil
	return a.Store.RemoveMarks(context.WithoutCancel(ctx), claim)
}
