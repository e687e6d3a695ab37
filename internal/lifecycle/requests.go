package lifecycle

import (
	"context"
	"errors"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Remove removes sandboxes that someone has named, whatever their age.
// It refuses those that are in use or kept unless force is set, and always refuses those of others.
func (r Remover) Remove(ctx context.Context, sandboxes []backend.Sandbox, force bool) ([]Outcome, error) {
	requests := make([]Request, len(sandboxes))
	for i, s := range sandboxes {
		requests[i] = Request{Sandbox: s, Decide: removeOnRequest(r.Rules, force)}
	}
	if force {
		return r.apply(ctx, requests, evenInUse, r.newRereader(""))
	}
	return r.Apply(ctx, requests)
}

// Stop stops sandboxes that someone has named. Their exit codes do not count as failures.
// A sandbox that was created with --rm is removed, or is paused if it is kept.
func (r Remover) Stop(ctx context.Context, sandboxes []backend.Sandbox) ([]Outcome, error) {
	// Stopping such a sandbox is a removal, so it needs the same care as any other.
	isRemoval := func(s backend.Sandbox) bool { return s.AutoRemove && s.Running() }
	outcomes := parallel.Map(r.Backend.Concurrency(), sandboxes, func(s backend.Sandbox) Outcome {
		if isRemoval(s) {
			return Outcome{}
		}
		return r.stopOne(ctx, s)
	})
	var requests []Request
	var positions []int
	for i, s := range sandboxes {
		if isRemoval(s) {
			requests, positions = append(requests, Request{Sandbox: s, Decide: stopAutoRemove(r.Rules)}), append(positions, i)
		}
	}
	removals, err := r.apply(ctx, requests, evenInUse, r.newRereader(""))
	for i, outcome := range removals {
		if errors.Is(outcome.Err, sandbox.ErrUnsavedWork) {
			reason := "only paused, as it was created with --rm and " + outcome.Err.Error()
			outcome = r.stopOne(ctx, outcome.Sandbox)
			outcome.Reason, outcome.Paused = reason, outcome.Err == nil
		}
		outcomes[positions[i]] = outcome
	}
	return outcomes, err
}

func (r Remover) stopOne(ctx context.Context, s backend.Sandbox) Outcome {
	var early []sandbox.Work
	err := s.CheckBelongsTo(r.Rules.Project)
	switch {
	case err != nil:
	case ctx.Err() != nil:
		return Outcome{Sandbox: s, Reason: Interrupted}
	case !s.Inspected:
		err = s.Unreadable
	case s.Exited():
		return Outcome{Sandbox: s, Action: Stop, Reason: "it was not running", Err: StopCompanions(ctx, r.Backend, s)}
	case !s.Running():
		return Outcome{Sandbox: s, Action: Stop, Reason: "it was not running"}
	default:
		early, err = r.saveAndStop(ctx, s)
	}
	if err != nil {
		return Outcome{Sandbox: s, Err: err}
	}
	return Outcome{Sandbox: s, Action: Stop, Reason: "stopped on request", Work: early}
}

// Finish removes a sandbox whose command has ended, unless it is to be kept. A running sandbox is left alone.
// beforeDeciding, which may be nil, is shown the sandbox while it can still be looked into.
func (r Remover) Finish(ctx context.Context, s backend.Sandbox, beforeDeciding func(backend.Sandbox)) Outcome {
	request := Request{Sandbox: s, Decide: commandEnded(r.Rules), observe: beforeDeciding}
	outcomes, err := r.apply(ctx, []Request{request}, evenInUse, r.newRereader(s.ID))
	if stays := outcomes[0].Sandbox; outcomes[0].Action == Leave && stays.Exited() && !stays.Claimed {
		err = errors.Join(err, StopCompanions(ctx, r.Backend, stays))
	}
	outcomes[0].Err = errors.Join(outcomes[0].Err, err)
	return outcomes[0]
}
