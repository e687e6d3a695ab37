package harness

import (
	"context"
	"errors"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/egress"
)

// ApplyAllowlist gives the allowlist in harness.yaml to the sandboxes that were created with an earlier one.
// They keep running, but their open connections end. A sandbox that was created without an allowlist cannot get one.
func (c *Client) ApplyAllowlist(ctx context.Context) ([]Result, error) {
	hosts := c.project.Network.Allow
	if hosts == nil {
		return nil, errors.New("harness.yaml has no allowlist: add network.allow to it. Without one, only new sandboxes get an open network")
	}
	if err := c.checkPolicy(ctx); err != nil {
		return nil, err
	}
	api, err := c.engineToChange(ctx, "changing an allowlist")
	if err != nil {
		return nil, err
	}
	survey, err := containers.Read(ctx, api, backend.Query{Project: c.Project()})
	if err != nil {
		return nil, err
	}
	state, err := egress.Read(ctx, api, c.Project())
	if err != nil {
		return nil, err
	}
	for _, s := range survey.Sandboxes {
		if standing, _ := state.Standing(s, hosts); standing == egress.Outside && s.Running() {
			c.notifyf(Info, "%s runs outside the allowlist, and only a new docker harness run can change that", s.Name)
		}
	}
	sandboxes := slices.DeleteFunc(survey.Sandboxes, func(s containers.Sandbox) bool { return !s.HasAllowlist })
	if len(sandboxes) == 0 {
		return nil, nil
	}

	imageID, err := c.ensureProxyImage(ctx)
	if err != nil {
		return nil, err
	}
	gate := egress.Gate{Project: c.Project(), Policy: hosts, ImageID: imageID}
	failures, err := state.Apply(ctx, gate, sandboxes, c.project.RefusalStore())
	c.warn(err)
	results := make([]Result, len(sandboxes))
	for i, s := range sandboxes {
		results[i] = Result{ID: s.ID, Name: s.Name, Change: Updated, Err: failures[i]}
		if failures[i] != nil {
			results[i].Change = Unchanged
		}
	}
	return results, failuresIn(results)
}
