package harness

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
	"github.com/docker-harness/docker-harness/prune"
)

// PruneOptions narrow a prune, or make it bolder. The zero PruneOptions follows harness.yaml.
type PruneOptions struct {
	// Run narrows the prune to one run's sandboxes, and the images that only they use.
	Run           string
	SkipSandboxes bool
	SkipImages    bool

	// MinAge, if it is set, overrides sandboxes.min-age.
	MinAge *time.Duration
	// Idle, if it is set, gives up a sandbox with no live owner or lease that has been quiet for so long.
	Idle *time.Duration
	// IncludeKept also removes kept sandboxes, and images that are kept because they are newer or for a rollback.
	IncludeKept bool
	// DiscardWork removes sandboxes without saving their unsaved work.
	DiscardWork bool
	// BuildCache also removes the build cache, which every build on the engine shares.
	BuildCache bool
	// Renamed also removes what is left under a former name of the project or of one of its images.
	Renamed bool
	// Budget overrides the keys of "disk" that it sets. No budget applies together with Run or SkipImages.
	Budget prune.Budget
}

func (c *Client) pruneOptions(o PruneOptions) prune.Options {
	options := c.project.PruneOptions()
	options.Run, options.SkipSandboxes, options.SkipImages = o.Run, o.SkipSandboxes, o.SkipImages
	options.Idle, options.IncludeKept, options.BuildCache = o.Idle, o.IncludeKept, o.BuildCache
	options.Renamed, options.Record = o.Renamed, options.Record.WithMinAge(o.MinAge)
	options.DiscardWork = o.DiscardWork
	options.Budget, options.ProbeImages = o.Budget.Or(c.budget()), c.project.ProbeImages()
	options.AfterApply = func(ctx context.Context) { c.noteEndedWriters(ctx) }
	if o.MinAge != nil {
		options.MinAge = *o.MinAge
	}
	return options
}

// budget is empty on a cluster, because the one in harness.yaml is for the engine that builds the images.
func (c *Client) budget() prune.Budget {
	if c.onCluster() {
		return prune.Budget{}
	}
	return c.project.Budget()
}

// PlanPrune says what a prune would do and why. Nothing changes until the plan is applied.
func (c *Client) PlanPrune(ctx context.Context, options PruneOptions) (*prune.Plan, error) {
	plan, err := prune.NewPlanOn(ctx, c.backend, c.pruneOptions(options))
	if err != nil || c.notifier.receive == nil || options.SkipSandboxes {
		return plan, err
	}
	// The note only explains the plan, so it is left out if the marks cannot be read again.
	if listed, err := record.List(ctx, c.backend, c.Project()); err == nil {
		c.noteStricterRules(ctx, listed)
	}
	return plan, nil
}

// Prune removes the sandboxes and images that nothing needs, and returns what became of everything that it judged.
// If some items failed, the error matches [ErrIncomplete].
func (c *Client) Prune(ctx context.Context, options PruneOptions) ([]prune.Item, error) {
	plan, err := c.PlanPrune(ctx, options)
	if err != nil {
		return nil, err
	}
	return apply(ctx, plan)
}

func apply(ctx context.Context, plan *prune.Plan) ([]prune.Item, error) {
	items := plan.Apply(ctx)
	return items, cmp.Or(failuresAmong(items), context.Cause(ctx))
}

// BudgetRoom returns how many more bytes can be written before the budget of such a prune is exceeded.
// It is negative if the budget is exceeded, and [math.MaxInt64] if there is none.
func (c *Client) BudgetRoom(ctx context.Context, options PruneOptions) (int64, error) {
	return c.room(ctx, c.pruneOptions(options))
}

func failuresAmong(items []prune.Item) error {
	var failures []error
	for _, item := range items {
		if item.Action == prune.Failed {
			failures = append(failures, errors.New(item.Name+": "+item.Reason))
		}
	}
	return failure.WithKind(ErrIncomplete, errors.Join(failures...))
}
