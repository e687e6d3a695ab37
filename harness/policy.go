package harness

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/policy"
)

// ApprovePolicy accepts harness.yaml as this client read it, and returns the ways in which it gives more than the
// checkout's previous sandbox got. Call it only after a person has seen an error that matches [ErrPolicyNotApproved].
func (c *Client) ApprovePolicy(ctx context.Context) ([]string, error) {
	review, err := c.reviewPolicy(ctx, policy.Policy.WiderThan)
	if err != nil {
		return nil, err
	}
	if err := c.project.PolicyStore().Accept(c.project.Policy()); err != nil {
		return nil, fmt.Errorf("the approval cannot be saved: %w", err)
	}
	c.policyAccepted.Store(true)
	c.updateWriters(ctx)
	return review.Wider, nil
}

// checkPolicy warns if harness.yaml gives more than the previous sandbox got, and fails if a sandbox could have made
// that change. A client's settings never change, so once they are accepted they are not checked again.
func (c *Client) checkPolicy(ctx context.Context) error {
	if c.policyAccepted.Load() {
		return nil
	}
	review, err := c.reviewPolicy(ctx, policy.Policy.WiderThan)
	if err = cmp.Or(err, c.refuseIfWritable(review)); err != nil {
		return err
	}
	if c.policyAccepted.Swap(true) {
		return nil
	}
	for _, change := range review.Wider {
		c.notifyf(Warning, "harness.yaml gives more than the previous sandbox got: %s.", change)
	}
	// A store that cannot be written is reported by recordWriter, for the sandboxes for which that matters.
	_ = c.project.PolicyStore().Accept(c.project.Policy())
	return nil
}

// checkBuildPolicy is checkPolicy for the settings of builds. It accepts nothing, since it has not seen the others.
func (c *Client) checkBuildPolicy(ctx context.Context) error {
	if c.policyAccepted.Load() {
		return nil
	}
	review, err := c.reviewPolicy(ctx, policy.Policy.BuildsWiderThan)
	return cmp.Or(err, c.refuseIfWritable(review))
}

func (c *Client) reviewPolicy(ctx context.Context, compare func(now, old policy.Policy) []string) (policy.Review, error) {
	return c.project.PolicyStore().Review(c.project.Policy(), compare, func() ([]policy.Writer, error) {
		return c.writersOnEngine(ctx)
	})
}

func (c *Client) refuseIfWritable(review policy.Review) error {
	if !review.Writable {
		return nil
	}
	var list strings.Builder
	for _, change := range review.Wider {
		list.WriteString("  - " + text.Line(change) + "\n")
	}
	return failure.New(ErrPolicyNotApproved,
		"the settings in %s give more than the previous sandbox got, and a sandbox could have changed them:\n%s"+
			"If you did not make these changes, undo them. To approve them, run: docker harness project approve",
		cmp.Or(c.project.File, c.project.Root), list.String())
}
