package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/launch"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
)

// finish sees to a sandbox once it is no longer attached. exit is how that came about.
func (r *runner) finish(ctx context.Context, l *launch.Launched, exit error, interrupted bool) error {
	switch err := l.Refresh(ctx); {
	case errors.Is(err, sandbox.ErrGone):
		return l.Forget(ctx)
	case err != nil:
		return fmt.Errorf("the sandbox (%.12s) is left to prune: %w", l.ID, err)
	case l.Started.IsZero():
		return l.Discard(ctx)
	case l.Running() && exit == nil && r.owns:
		r.notef("Detached from %s, which runs on. To get back: docker attach %[1]s", l.Name)
		return l.Disown(ctx)
	case l.Running() && !l.Finished.IsZero() && r.owns:
		r.notef("%s was started again, and runs on without an owner", l.Name)
		return l.Disown(ctx)
	case l.Running():
		r.notef("%s runs on, and is left to prune", l.Name)
		return nil
	}
	r.explainEnd(ctx, l)
	policy := r.cfg.Policy()
	if interrupted {
		policy.KeepFailed = 0
	}
	log := history.NewLog(history.DefaultPath())
	because, err := l.End(ctx, policy, log)
	if because != "" {
		r.noteKept(l.Name, because)
	}
	return errors.Join(err, log.Err())
}

// explainEnd says what the engine and the proxy know of why a command failed.
func (r *runner) explainEnd(ctx context.Context, l *launch.Launched) {
	if l.OOMKilled() {
		r.notef("A process in %s was killed for memory. Its memory cap: %s.", l.Name, limits.Memory.Format(l.Details.HostConfig.Memory))
	}
	if command := slices.Concat(l.Details.Config.Entrypoint, l.Details.Config.Cmd); l.ExitCode == exitNoSuchCommand && len(command) > 0 {
		if path, err := engine.FindProgram(ctx, r.api, l.Details, command[0]); err == nil && path == "" {
			r.notef("%s has no program %q. Install it in the Dockerfile, or choose another image with --image.", l.Image, command[0])
		}
	}
	if l.ExitCode != 0 {
		refusals, err := egress.RefusalsOf(ctx, r.api, r.cfg.Project, l.Sandbox, refusalStore())
		if r.warn(err); len(refusals) > 0 {
			r.notef("These requests were refused:")
			r.warn(r.printRefusals(r.Err(), output.Options{}, refusals, "under network.allow in harness.yaml"))
		}
	}
}

func (r *runner) noteKept(name, because string) {
	r.notef("Kept %s (%s).", name, because)
	r.notef("  To inspect it: docker harness shell %s", name)
	r.notef("  To remove it:  docker harness sandboxes rm -f %s", name)
}
