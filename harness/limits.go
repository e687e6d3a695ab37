package harness

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/limits"
)

func (c *Client) limitsSite() (limits.Site, error) {
	if cluster, isCluster := c.backend.(backend.Cluster); isCluster {
		return limits.OnCluster(cluster), nil
	}
	api, err := docker.API(c.backend, "comparing and changing the limits of sandboxes")
	return limits.OnEngine(api), err
}

func (c *Client) limitsSiteToChange(ctx context.Context) (limits.Site, error) {
	site, err := c.limitsSite()
	if err != nil {
		return site, err
	}
	return site, c.Check(ctx)
}

// DefaultLimits returns the limits that a new sandbox gets.
func (c *Client) DefaultLimits(ctx context.Context) (limits.Defaults, error) {
	defaults, _, err := c.readDefaults(ctx)
	return defaults, err
}

func (c *Client) readDefaults(ctx context.Context) (limits.Defaults, backend.Host, error) {
	var host backend.Host
	var recorded marks.Index
	var group errgroup.Group
	group.Go(func() (err error) { host, err = c.backend.Host(ctx); return err })
	group.Go(func() (err error) {
		recorded, err = marks.Read(ctx, c.backend, marks.Filter{Project: c.Project(), Kind: marks.Limits})
		return err
	})
	if err := group.Wait(); err != nil {
		return limits.Defaults{}, host, err
	}
	return limits.DefaultsOn(host, recorded, c.project.LimitsProject()), host, nil
}

// Limits compares the limits of each sandbox with the project's.
func (c *Client) Limits(ctx context.Context) (limits.Report, error) {
	site, err := c.limitsSite()
	if err != nil {
		return limits.Report{}, err
	}
	return site.Read(ctx, c.project.LimitsProject())
}

// SetLimits changes the limits of the named sandboxes, and records them as their own, which [Client.ApplyLimits] spares.
// If it fails for some, the error matches [ErrIncomplete].
func (c *Client) SetLimits(ctx context.Context, names []string, change limits.Change) ([]limits.Outcome, error) {
	site, err := c.limitsSiteToChange(ctx)
	if err != nil {
		return nil, err
	}
	outcomes, err := site.Set(ctx, c.project.LimitsProject(), names, change)
	return outcomes, cmp.Or(err, failuresOfLimits(outcomes))
}

// DefaultLimitsOptions is a change to the project's limits.
type DefaultLimitsOptions struct {
	limits.Change

	// NewOnly leaves the sandboxes that exist as they are.
	NewOnly bool
}

// SetDefaultLimits records the project's limits on the engine, where they override harness.yaml, and gives them to
// the project's sandboxes. If that fails for some, the error matches [ErrIncomplete].
func (c *Client) SetDefaultLimits(ctx context.Context, options DefaultLimitsOptions) (limits.Defaults, []limits.Outcome, error) {
	site, err := c.limitsSiteToChange(ctx)
	if err != nil {
		return limits.Defaults{}, nil, err
	}
	defaults, outcomes, err := site.SetDefaults(ctx, c.project.LimitsProject(), options.Change, options.NewOnly)
	return defaults, outcomes, cmp.Or(err, failuresOfLimits(outcomes))
}

// ApplyLimitsOptions say which sandboxes to bring within the project's limits. The zero value means all of them.
type ApplyLimitsOptions struct {
	Names []string
	// Force sets a memory limit even below what a sandbox uses now, which may kill it.
	Force bool
}

// ApplyLimits lowers the limits that are missing or above the project's, and returns the sandboxes that needed it.
// If it fails for some, the error matches [ErrIncomplete].
func (c *Client) ApplyLimits(ctx context.Context, options ApplyLimitsOptions) (limits.Defaults, []limits.Outcome, error) {
	site, err := c.limitsSiteToChange(ctx)
	if err != nil {
		return limits.Defaults{}, nil, err
	}
	defaults, outcomes, err := site.Apply(ctx, c.project.LimitsProject(), options.Names, options.Force)
	return defaults, outcomes, cmp.Or(err, failuresOfLimits(outcomes))
}

func failuresOfLimits(outcomes []limits.Outcome) error {
	results := make([]Result, len(outcomes))
	for i, o := range outcomes {
		results[i] = Result{Name: o.Name, Err: o.Err}
	}
	return failuresIn(results)
}
