package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Remover stops and removes a project's sandboxes. Prune, rm, stop and the end of run all go through it.
type Remover struct {
	Backend backend.Backend
	Host    backend.Host
	Rules   sandbox.Rules
	// History may be nil.
	History *history.Log
	// VolumeSizes go into the outcomes and the history. Without them, volumes are named without a size.
	VolumeSizes backend.VolumeSizes
	// Keeper saves the sandboxes' work. If it is not set, the default one does.
	Keeper workspace.Keeper

	claim *pruneClaim
}

// Request asks for a decision about one sandbox to be made and carried out.
type Request struct {
	Sandbox backend.Sandbox
	Decide  Decider

	observe func(backend.Sandbox)
}

// Outcome is what became of a sandbox.
type Outcome struct {
	// Sandbox is the sandbox as it was last read.
	Sandbox backend.Sandbox
	Action  Action
	Reason  string
	Err     error
	// Paused is set if the sandbox was paused in place of a stop.
	Paused bool
	// FreedBytes is the size of the files and volumes that went with the sandbox. It is nil if that is not known.
	FreedBytes *int64
	// Volumes are the anonymous volumes of a sandbox that was removed.
	Volumes []sandbox.Volume
	// Work is the work that a removed sandbox had, or that was saved before a stop. It says where that is now.
	Work []sandbox.Work
}

// Apply carries out the requests in parallel, and returns their outcomes in the same order.
// It reads each sandbox again just before it acts, and a keep or a renewal that comes meanwhile waits for the outcome.
// The error says that the claim which makes them wait could not be removed.
func (r Remover) Apply(ctx context.Context, requests []Request) ([]Outcome, error) {
	return r.apply(ctx, requests, onlyUnused, r.newRereader(""))
}

func (r Remover) apply(ctx context.Context, requests []Request, claimed reach, reader *rereader) ([]Outcome, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	var err error
	if !r.hasPreconditions() {
		r.claim, err = claimPrune(ctx, r.Backend, r.Rules.Project, claimed)
	}
	since := time.Now()
	outcomes := parallel.Map(r.Backend.Concurrency(), requests, func(request Request) Outcome {
		switch {
		case ctx.Err() != nil:
			return Outcome{Sandbox: request.Sandbox, Reason: Interrupted}
		case err != nil:
			return Outcome{Sandbox: request.Sandbox, Err: err}
		}
		return r.recheckAndApply(ctx, reader, request, since)
	})
	return outcomes, r.claim.end(ctx)
}

// hasPreconditions reports whether the back end itself refuses to remove a sandbox that has changed since it was read.
func (r Remover) hasPreconditions() bool {
	_, has := r.Backend.(backend.ConditionalRemover)
	return has
}

// Interrupted is the reason for leaving something that had not been begun when the work was cancelled.
const Interrupted = "interrupted before its turn"

// recheckAndApply is the path that every removal takes: read the sandbox again, decide, save its work, and act.
// It sees every mark that was written before since, which is a time on the client's clock.
func (r Remover) recheckAndApply(ctx context.Context, reader *rereader, request Request, since time.Time) (outcome Outcome) {
	outcome = Outcome{Sandbox: request.Sandbox}
	if outcome.Err = request.Sandbox.CheckBelongsTo(r.Rules.Project); outcome.Err != nil {
		return outcome
	}
	var saved saving
	var savedBeforeStop bool
	defer func() { r.resume(ctx, saved, &outcome) }()
	for {
		afterStop := outcome.Action == Stop
		s, err := reader.reread(ctx, outcome.Sandbox, since, afterStop)
		if errors.Is(err, sandbox.ErrGone) {
			return Outcome{Sandbox: s, Action: Remove, Reason: sandbox.ErrGone.Error(), Err: r.removeRemains(ctx, s), Work: slices.Concat(outcome.Work, saved.work)}
		}
		if outcome.Sandbox, outcome.Err = s, err; err != nil {
			return outcome
		}

		if request.observe != nil && saved.of == nil {
			request.observe(s)
		}
		decision := request.Decide(saved.factsOf(s), r.Host.Now(), afterStop)
		if decision.Action == Leave {
			outcome.Reason, outcome.Err = decision.Reason, decision.Err
			return outcome
		}
		// The history gives the reason that led to the stop, and not the stop itself.
		if afterStop {
			decision.Reason = outcome.Reason
		}
		if afterStop && s.Running() {
			outcome.Reason = "stopped, but not removed: it was started again"
			return outcome
		}
		mustStopFirst := s.Running() && !s.AutoRemove && !decision.force
		if decision.Action == Remove && !mustStopFirst {
			if r.saveAndRemove(ctx, decision, &saved, &outcome) {
				return outcome
			}
			// Saving takes long enough for someone to come to need the sandbox, or to start it again.
			since = time.Now()
			continue
		}

		if stopMayDropFiles(s) && !savedBeforeStop {
			if outcome.Work, outcome.Err = r.saveBeforeStop(ctx, s); outcome.Err != nil {
				return outcome
			}
			savedBeforeStop, since = true, time.Now()
			continue
		}
		if outcome.Err = r.claim.check(); outcome.Err != nil {
			return outcome
		}
		if outcome.Err = stopOrPause(ctx, r.Backend, s); outcome.Err != nil {
			return outcome
		}
		outcome.Action, outcome.Reason, outcome.Paused = Stop, decision.Reason, s.AutoRemove
		if decision.Action == Stop {
			return outcome
		}
		since = time.Now()
	}
}

// saveAndRemove reports whether the outcome is final. It is not if work has just been saved: the sandbox is then
// removed only after it has been read and judged once more. The same goes for a sandbox that has changed meanwhile.
func (r Remover) saveAndRemove(ctx context.Context, decision Decision, saved *saving, outcome *Outcome) (final bool) {
	s := outcome.Sandbox
	if !saved.isCurrent(s) {
		*saved, outcome.Err = r.saveWork(ctx, s)
		switch {
		case errors.Is(outcome.Err, sandbox.ErrGone):
			*outcome = Outcome{Sandbox: s, Action: Remove, Reason: sandbox.ErrGone.Error()}
			return true
		case outcome.Err != nil:
			return true
		case saved.of != nil:
			return false
		}
	}
	// A graceful stop would let the sandbox do more work, after it has been saved.
	decision.force = decision.force || saved.of != nil && s.Running()
	work := slices.Concat(outcome.Work, saved.work)
	if outcome.Err = r.remove(ctx, s, decision, work); errors.Is(outcome.Err, backend.ErrChanged) {
		return false
	} else if outcome.Err == nil {
		*outcome = Outcome{
			Sandbox: s, Action: Remove, Reason: decision.Reason, Work: work,
			FreedBytes: s.FreedBytes(r.VolumeSizes), Volumes: s.Volumes(r.VolumeSizes),
		}
	}
	return true
}

// rereader reads sandboxes again, just before something is done to each.
type rereader struct {
	Remover

	listing parallel.SharedListing[marks.Index]
	// withSize has stopped sandboxes measured, so that the freed space can be reported.
	withSize bool
}

// newRereader serves many sandboxes, or only the one with the given ID.
func (r Remover) newRereader(only string) *rereader {
	reader := &rereader{Remover: r, withSize: only == ""}
	reader.listing.Read = func(ctx context.Context) (marks.Index, error) {
		return marks.Read(ctx, r.Backend, marks.Filter{Project: r.Rules.Project, Sandbox: only})
	}
	return reader
}

func (r *rereader) reread(ctx context.Context, s backend.Sandbox, since time.Time, afterStop bool) (backend.Sandbox, error) {
	options := backend.InspectOptions{Size: r.withSize && (afterStop || !s.Running()), Idle: r.Rules.Idle}
	options.LastOutput = r.withSize
	if afterStop {
		options.Idle = nil
	}
	// The marks are read last, because measuring a sandbox can take longer than a keep waits.
	s, inspectErr := r.Backend.Inspect(ctx, s, options)
	if inspectErr != nil && !errors.Is(inspectErr, sandbox.ErrGone) {
		return s, inspectErr
	}
	if r.hasPreconditions() {
		return s, inspectErr
	}
	index, err := r.listing.Get(ctx, since)
	if err == nil {
		s.SetMarks(index[s.ID], r.Host.Now())
	}
	return s, cmp.Or(inspectErr, err)
}
