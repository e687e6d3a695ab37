package harness

import (
	"context"

	"github.com/docker-harness/docker-harness/sandbox"
)

// WorkSummary is how far the work in one sandbox has come.
// Its text comes from the sandbox, so escape it before it goes to a terminal.
type WorkSummary struct {
	// Branch is the branch that is checked out in the sandbox. It is empty if there is none.
	Branch string
	// Work has an item for each repository that has work, or that git cannot read. The sandbox's own checkout comes first.
	Work []sandbox.Work
}

// SummarizeWork describes the work in one of the project's sandboxes. It changes nothing. Where the engine can see the
// sandbox's files, it runs nothing in the sandbox, but starts a short-lived container beside it.
// It is quicker than [Client.ListWork], because in a running sandbox that has
// a checkout it does not search for repositories anywhere else.
func (c *Client) SummarizeWork(ctx context.Context, name string) (WorkSummary, error) {
	s, _, err := c.find(ctx, name)
	if err != nil {
		return WorkSummary{}, err
	}
	work, branch, err := c.keeper().Summarize(ctx, s)
	return WorkSummary{Branch: branch, Work: work}, err
}
