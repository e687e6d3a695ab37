package launch

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
)

// Admission is one sandbox's wait for memory.
//
// A waiter first claims its memory with a mark, then reads everyone's claims, and passes only if there
// is room beside all of them. Of any two that race, at least one sees the other's claim.
type Admission struct {
	API     client.APIClient
	Host    engine.Host
	Project string
	// ID is the harness.id that the sandbox will have. Once it has started, it is counted in place of its claim.
	ID   string
	Need int64

	claim *marks.Mark
}

// reading is the room, with what others have claimed of it.
type reading struct {
	usage.Room

	// later is the part of Pending that was claimed after our own claim.
	later int64
	held  bool
}

func (a *Admission) read(ctx context.Context) (reading, error) {
	// Claims come first, so that a sandbox which starts in between is counted twice and never missed.
	claims, err := marks.ReadKind(ctx, a.API, marks.Admit)
	if err != nil {
		return reading{}, err
	}
	// For the same reason owners are checked now: one may start its sandbox and exit while the room is read.
	claims = slices.DeleteFunc(claims, func(m marks.Mark) bool { return m.Lapsed(a.Host.Now()) != "" })
	bytesOf := func(m marks.Mark) int64 {
		bytes, _ := strconv.ParseInt(m.Fields[marks.Memory], 10, 64)
		return min(max(bytes, 0), a.Host.MemTotal)
	}
	enough := a.Need
	for _, m := range claims {
		enough += bytesOf(m)
	}
	var r reading
	if r.Room, err = usage.ReadRoom(ctx, a.API, a.Host, enough, len(claims) > 0); err != nil {
		return r, err
	}
	for _, m := range claims {
		switch {
		case r.Started[m.Fields[marks.ID]]:
		case a.claim != nil && m.ID == a.claim.ID:
			r.held = true
		case r.held:
			r.later += bytesOf(m)
			fallthrough
		default:
			r.Pending += bytesOf(m)
		}
	}
	return r, nil
}

// Check reads the room once, and claims nothing.
func (a *Admission) Check(ctx context.Context) (room usage.Room, fits bool, err error) {
	r, err := a.read(ctx)
	return r.Room, r.Free() >= a.Need, err
}

// Wait returns once there is room, which stays claimed until Release. It calls waiting before each long pause.
func (a *Admission) Wait(ctx context.Context, waiting func(usage.Room)) error {
	for {
		r, err := a.read(ctx)
		pause := time.Duration(0)
		switch fits := r.Free() >= a.Need; {
		case err != nil:
		case fits && r.held:
			return nil
		case fits:
			err = a.stake(ctx)
		case r.held && r.Total-r.Used-r.Pending+r.later >= a.Need:
			// Only later claims are in the way, and those that do not fit are about to step back.
			pause = 200 * time.Millisecond
		default:
			err = a.Release(ctx)
			waiting(r.Room)
			pause = time.Second + rand.N(time.Second)
		}
		if err == nil {
			err = engine.Sleep(ctx, pause)
		}
		if err != nil {
			return errors.Join(err, a.Release(ctx))
		}
	}
}

func (a *Admission) stake(ctx context.Context) error {
	if err := a.Release(ctx); err != nil {
		return err
	}
	claim := marks.NewClaim(marks.Admit, a.Project, usage.Settling)
	claim.Fields[marks.Memory], claim.Fields[marks.ID] = strconv.FormatInt(a.Need, 10), a.ID
	// An interruption must not leave a claim whose ID was never learned.
	claim, err := marks.Put(context.WithoutCancel(ctx), a.API, claim, nil)
	if err == nil {
		a.claim = &claim
	}
	return err
}

// Release gives up the claim, if there is one.
func (a *Admission) Release(ctx context.Context) error {
	if a.claim == nil {
		return nil
	}
	claim := *a.claim
	a.claim = nil
	return marks.Remove(context.WithoutCancel(ctx), a.API, claim)
}
