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

// ApprovePolicy accepts harness.yaml as this client read it, and returns the ways in which it gives more than
// when it was last used. Call it only after a person has seen an error that matches [ErrPolicyNotApproved].
func (c *Client) ApprovePolicy(ctx context.Context) ([]string, error) {
	store, now := c.project.PolicyStore(), c.project.Policy()
	review := store.Review(now)
	if err := store.Accept(now); err != nil {
		return nil, fmt.Errorf("the approval cannot be saved: %w", err)
	}
	c.policyAccepted.Store(true)
	c.noteEndedWriters(ctx)
	return review.Wider, nil
}

// checkPolicy warns if harness.yaml gives more than when it was last used, and fails if a sandbox could have made
// that change. A client's settings never change, so once they are accepted they are not checked again.
func (c *Client) checkPolicy(ctx context.Context) error {
	if c.policyAccepted.Load() {
		return nil
	}
	store, now := c.project.PolicyStore(), c.project.Policy()
	review := store.Review(now)
	if len(review.Wider) > 0 {
		onEngine, err := c.writersOnEngine(ctx)
		if err = cmp.Or(err, c.refuseIfBySandbox(review, onEngine)); err != nil {
			return err
		}
	}
	if c.policyAccepted.Swap(true) {
		return nil
	}
	for _, change := range review.Wider {
		c.notifyf(Warning, "harness.yaml gives more than when it was last used: %s.", change)
	}
	// A store that cannot be written is reported by recordWriter, for the sandboxes for which that matters.
	_ = store.Accept(now)
	return nil
}

// unapprovedChanges lists the changes for which the next sandbox would be refused. It accepts nothing.
func (c *Client) unapprovedChanges(ctx context.Context) ([]string, error) {
	review := c.project.PolicyStore().Review(c.project.Policy())
	if len(review.Wider) == 0 {
		return nil, nil
	}
	onEngine, err := c.writersOnEngine(ctx)
	if err != nil {
		return nil, err
	}
	// A record that cannot be read counts as a sandbox's change, as it does for a new sandbox.
	if bySandbox, _ := review.CouldBeBySandbox(onEngine); !bySandbox {
		return nil, nil
	}
	return review.Wider, nil
}

// checkBuildPolicy fails if a sandbox could have given a build more. It leaves the warnings to the next sandbox.
func (c *Client) checkBuildPolicy(ctx context.Context) error {
	if c.policyAccepted.Load() {
		return nil
	}
	review := c.project.PolicyStore().Review(c.project.Policy())
	if !review.ForBuilds {
		return nil
	}
	// A build on another builder needs no engine. Without one, each recorded sandbox counts as still running.
	onEngine, _ := c.writersOnEngine(ctx)
	return c.refuseIfBySandbox(review, onEngine)
}

// refuseIfBySandbox lists every change, even for a build, because an approval accepts them all.
func (c *Client) refuseIfBySandbox(review policy.Review, onEngine []policy.Writer) error {
	bySandbox, err := review.CouldBeBySandbox(onEngine)
	c.warn(err)
	if !bySandbox {
		return nil
	}
	var list strings.Builder
	for _, change := range review.Wider {
		list.WriteString("  - " + text.EscapeLine(change) + "\n")
	}
	return failure.New(ErrPolicyNotApproved,
		"the settings in %s give more than when they were last used, and a sandbox could have changed them:\n%s"+
			"If you did not make these changes, undo them. To approve them, run: docker harness project approve",
		text.EscapeLine(cmp.Or(c.project.File, c.project.Root)), list.String())
}
