package prune

import (
	"context"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
)

// Remove removes the sandboxes with these names or ID prefixes, or else those of options.Run, whatever their age.
// It refuses those that are in use or kept unless force is set, and always refuses those of other projects.
func Remove(ctx context.Context, api client.APIClient, options Options, names []string, force bool) ([]Item, error) {
	return actOnNamed(ctx, api, options, names, func(r lifecycle.Remover, named []backend.Sandbox) ([]lifecycle.Outcome, error) {
		return r.Remove(ctx, named, force)
	})
}

// Stop stops the sandboxes with these names or ID prefixes, or else those of options.Run. Their exit codes do not
// count as failures. A sandbox that was created with --rm is removed, or is paused if it is kept.
func Stop(ctx context.Context, api client.APIClient, options Options, names []string) ([]Item, error) {
	return actOnNamed(ctx, api, options, names, func(r lifecycle.Remover, named []backend.Sandbox) ([]lifecycle.Outcome, error) {
		return r.Stop(ctx, named)
	})
}

type namedAction func(lifecycle.Remover, []backend.Sandbox) ([]lifecycle.Outcome, error)

func actOnNamed(ctx context.Context, api client.APIClient, options Options, names []string, act namedAction) ([]Item, error) {
	b := docker.New(api)
	survey, err := backend.Select(ctx, b, backend.Query{Project: options.Project.Name, Names: names, Run: options.Run})
	if err != nil {
		return nil, err
	}
	rules, err := options.Record.Update(ctx, b, options.Rules(), survey.Marks.Project(), record.ToChange)
	if err != nil {
		return nil, err
	}
	log := history.NewLog(options.HistoryFile)
	outcomes, claimErr := act(options.remover(b, survey.Host, rules, log), survey.Sandboxes)
	items := make([]Item, len(outcomes))
	for i, outcome := range outcomes {
		items[i] = itemOf(outcome)
	}
	return withHistoryFailure(withClaimFailure(items, claimErr), log), nil
}
