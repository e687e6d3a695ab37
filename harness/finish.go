package harness

import (
	"context"
	"errors"
	"regexp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

// FinishOptions say how a sandbox's command came to end.
type FinishOptions struct {
	// Interrupted says that a person ended the command, so that sandboxes.keep-failed does not apply.
	Interrupted bool
	// CutShort says that something else ended the command, such as a time limit or a closed terminal.
	// It then counts as failed, even if its exit code is 0.
	CutShort bool
}

// Ending says how a sandbox's command ended, and what became of the sandbox.
type Ending struct {
	// Sandbox is the sandbox as it was last read.
	Sandbox sandbox.Sandbox
	Removed bool
	// Reason says why it was removed, or why it stays.
	Reason string
	// Work is the sandbox's work, and says where it is now. If the sandbox stays, only its own checkout is fetched.
	Work []sandbox.Work
	// NoWork is set if the sandbox had its own checkout, and has left no work.
	NoWork bool
	// WorkAtRisk is set if the sandbox stays only because its work could not be saved.
	WorkAtRisk bool

	// MissingProgram is set if the command failed because the image does not have this program.
	MissingProgram string
	// CouldNotFork is set if the command failed, and its last output shows that it met its process limit.
	CouldNotFork bool
	// Refusals are the requests that the allowlist refused, if the command failed.
	Refusals []Refusal
}

// Refusal counts the requests to one host and port that a sandbox was refused.
type Refusal = refusal.Refusal

// Finish is for the caller that created a sandbox and is done with it. If its command has ended, Finish removes it,
// unless a keep request, a lease or the project's rules keep it, or it was stopped on request.
// Its work is saved first, and it stays if that fails. A sandbox that is still running is left as it is.
// One that never started is removed even if it is kept.
func (c *Client) Finish(ctx context.Context, name string, options FinishOptions) (Ending, error) {
	s, found, err := c.findToFinish(ctx, name)
	if err != nil {
		return Ending{}, err
	}
	if options.CutShort {
		if err := lifecycle.MarkCutShort(ctx, c.backend, s); err != nil {
			return Ending{}, err
		}
	}
	remover := c.remover(found.Host, found.rules)
	if options.Interrupted {
		remover.Rules.KeepFailed = 0
	}
	var ending Ending
	outcome := remover.Finish(ctx, s, func(s backend.Sandbox) { c.explainFailure(ctx, s, &ending) })
	for _, change := range c.noteEndedWriters(ctx) {
		c.notifyf(Warning, "harness.yaml has been changed, and would give the next sandbox more: %s.", change)
	}
	ending.Sandbox, ending.Removed, ending.Reason = outcome.Sandbox.Sandbox, outcome.Action == lifecycle.Remove, outcome.Reason
	if errors.Is(outcome.Err, sandbox.ErrUnsavedWork) {
		ending.Reason, ending.WorkAtRisk, outcome.Err = outcome.Err.Error(), true, nil
	}
	if outcome.Reason == sandbox.ErrGone.Error() && len(outcome.Work) == 0 {
		c.warnOfLoss(s)
	}
	if outcome.Err == nil {
		c.addWork(ctx, &ending, outcome, remover)
	}
	// The report on its checkout must not pass for a report on all its work.
	if s.CheckoutPath() != "" {
		c.warnOfLostFiles(outcome.Sandbox)
	}
	return ending, errors.Join(outcome.Err, remover.History.Err())
}

// warnOfLoss is for a sandbox that something else has removed, so that nobody takes it to have left no work.
func (c *Client) warnOfLoss(s backend.Sandbox) {
	if _, err := c.findRemoved(s.ID); err != nil && (s.CheckoutPath() != "" || c.onCluster()) {
		c.notifyf(Warning, "something else has removed %s. Unless that was docker harness, which saves work first, any work in it is lost.", s.Name)
	}
}

// addWork brings back the work of a sandbox that stays too, because whoever ran it is waiting for that.
func (c *Client) addWork(ctx context.Context, ending *Ending, outcome lifecycle.Outcome, remover lifecycle.Remover) {
	s, rule := outcome.Sandbox, remover.Rules.Unsaved
	hasCheckout := s.CheckoutPath() != "" && !s.Started.IsZero() && rule != sandbox.DiscardUnsaved
	if ending.Removed {
		ending.Work, ending.NoWork = outcome.Work, hasCheckout && len(outcome.Work) == 0 && outcome.Reason != sandbox.ErrGone.Error()
		return
	}
	if !hasCheckout || s.Running() || rule == sandbox.KeepUnsaved {
		return
	}
	work, err := remover.Keeper.FetchToSource(ctx, s)
	ending.Work, ending.NoWork = work, err == nil && len(work) == 0
	if !ending.WorkAtRisk {
		c.warn(err)
	}
	// A later prune in the same CI job must not take the branch for safe, since nobody has asked for it.
	if remover.Keeper.DiskVanishes && len(work) > 0 && !ending.WorkAtRisk {
		c.warn(lifecycle.MarkUnsaved(ctx, c.backend, s, workspace.WouldVanish(s, work[0].Contents())))
	}
}

// findToFinish saves a listing if the sandbox is one that this client created and someone else started.
func (c *Client) findToFinish(ctx context.Context, name string) (backend.Sandbox, target, error) {
	if created := c.created.take(name); created != nil {
		created.release()
		// The rules may have changed during the run.
		rules, err := c.project.Record().ReadRules(ctx, c.backend, c.Rules())
		return created.Sandbox, target{backend.Survey{Host: created.host}, rules}, err
	}
	s, found, err := c.find(ctx, name)
	if err == nil {
		c.created.take(s.ID).release()
	}
	return s, found, err
}

// explainFailure adds what the engine and the proxy know about why a command failed.
func (c *Client) explainFailure(ctx context.Context, s backend.Sandbox, ending *Ending) {
	if s.Started.IsZero() || s.Running() || s.ExitCode == 0 {
		return
	}
	if api, isDocker := c.dockerAPI(); isDocker && s.ExitCode == exitNoSuchCommand {
		ending.MissingProgram = docker.MissingProgram(ctx, api, s.ID)
	}
	if !s.Terminal && !s.TimedOut {
		c.hintAtSudo(ctx, s.ID)
	}
	if s.Limits.PIDs > 0 {
		// The kernel's own count of refused forks is gone with the sandbox's processes.
		log, _ := c.backend.Logs(ctx, s, 20)
		ending.CouldNotFork = regexp.MustCompile(`(?i)can('t|not) fork|(fork|thread|spawn).*(temporarily unavailable|EAGAIN)`).MatchString(log)
	}
	if proxy, ok := c.backend.(backend.Allowlister); ok {
		var err error
		ending.Refusals, err = proxy.Refusals(ctx, s, c.project.RefusalStore())
		c.warn(err)
	}
}
