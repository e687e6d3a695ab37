package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

// saving is what was done about a sandbox's work before its removal.
type saving struct {
	// of is the sandbox as it was when its work was read. It is nil if no work has been read.
	of   *backend.Sandbox
	work []sandbox.Work
	// paused is set if the sandbox was running, and has been paused so that its work cannot change any more.
	paused bool
}

// isCurrent reports whether the sandbox cannot have done more work since it was saved.
func (done saving) isCurrent(s backend.Sandbox) bool {
	if done.of == nil || !done.of.Started.Equal(s.Started) {
		return false
	}
	wasPaused := done.paused || done.of.State == sandbox.StatePaused
	return !wasPaused || s.State != sandbox.StateRunning
}

// saveWork gets a sandbox's work out of it. If the sandbox must stay, the error matches sandbox.ErrUnsavedWork.
func (r Remover) saveWork(ctx context.Context, s backend.Sandbox) (done saving, err error) {
	if r.Rules.Unsaved == sandbox.DiscardUnsaved {
		return done, nil
	}
	keeper := r.keeper()
	found, err := keeper.Find(ctx, s)
	if err == nil && found.None() {
		return done, nil
	}
	// Some engines cannot pause, and some runtimes show no file during a pause. The work is then saved as it is at this moment.
	if err == nil && s.State == sandbox.StateRunning && s.IsolatedBy == "" && r.Backend.Pause(context.WithoutCancel(ctx), s.ID) == nil {
		done.paused = true
		found, err = keeper.Find(ctx, s)
	}
	if err != nil {
		err = workspace.NotSaved(s, found, err)
	} else if done.work, err = keeper.Save(ctx, s, found, r.Rules.Unsaved); err == nil {
		done.of = &s
		return done, nil
	}
	return done, r.keepForWork(ctx, s, err)
}

// stopMayDropFiles is false of a sandbox that was created with --rm, since that is paused in place of a stop.
func stopMayDropFiles(s backend.Sandbox) bool { return s.IsolatedBy != "" && !s.AutoRemove }

// saveBeforeStop saves the work that a sandbox's runtime would drop when it stops. If that fails, it must run on.
func (r Remover) saveBeforeStop(ctx context.Context, s backend.Sandbox) (work []sandbox.Work, err error) {
	if !stopMayDropFiles(s) || r.Rules.Unsaved == sandbox.DiscardUnsaved {
		return nil, nil
	}
	found, err := r.keeper().Find(ctx, s)
	found.Checkout, found.GitDirs = "", slices.DeleteFunc(found.GitDirs, func(gitDir string) bool {
		_, inMount := s.MountOf(gitDir)
		return inMount
	})
	if err != nil {
		err = workspace.NotSaved(s, found, err)
	} else if !found.None() {
		work, err = r.keeper().Save(ctx, s, found, r.Rules.Unsaved)
	}
	if err != nil {
		return nil, r.keepForWork(ctx, s, fmt.Errorf("a stop may drop its files, and %w", err))
	}
	return work, nil
}

func (r Remover) keeper() workspace.Keeper {
	if r.Keeper.Backend == nil {
		return workspace.NewKeeper(r.Backend, "")
	}
	return r.Keeper
}

// keepForWork writes the mark by which a listing shows the sandbox as kept, without having to read its work.
func (r Remover) keepForWork(ctx context.Context, s backend.Sandbox, reason error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Another prune may have saved the work and removed the sandbox meanwhile.
	if now, err := r.Backend.Inspect(ctx, s, backend.InspectOptions{}); errors.Is(err, sandbox.ErrGone) || err == nil && now.BeingRemoved() {
		return sandbox.ErrGone
	}
	if s.WorkAtRisk != reason.Error() {
		// The sandbox stays without the mark too, because every removal looks for itself.
		_ = MarkUnsaved(ctx, r.Backend, s, reason)
	}
	return failure.WithKind(sandbox.ErrUnsavedWork, reason)
}

// MarkUnsaved records why a sandbox's work cannot be saved.
func MarkUnsaved(ctx context.Context, store marks.Store, s backend.Sandbox, reason error) error {
	mark := s.NewMark(marks.Unsaved)
	mark.Fields[marks.Reason] = reason.Error()
	_, err := marks.Put(context.WithoutCancel(ctx), store, mark, s.Marks.Of(marks.Unsaved))
	return err
}

// resume lets a sandbox that was paused for saving run on, if it was not removed after all.
func (r Remover) resume(ctx context.Context, done saving, outcome *Outcome) {
	if !done.paused || outcome.Action == Remove {
		return
	}
	if err := r.Backend.Unpause(context.WithoutCancel(ctx), outcome.Sandbox.ID); err != nil {
		outcome.Err = errors.Join(outcome.Err, fmt.Errorf("it was paused to save its work, and may still be: %w", err))
	} else if outcome.Sandbox.State == sandbox.StatePaused {
		outcome.Sandbox.State = sandbox.StateRunning
	}
}

// factsOf returns the facts that a removal is decided from. They leave out the removal's own pause, and that the work
// could not be saved before, because the removal tries again.
func (done saving) factsOf(s backend.Sandbox) sandbox.Sandbox {
	if s.WorkAtRisk = ""; done.paused && s.State == sandbox.StatePaused {
		s.State = sandbox.StateRunning
	}
	return s.Sandbox
}
