package doctor

import (
	"context"
	"errors"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/record"
)

// checkMarks writes a mark only if the project has none that shows that the engine keeps them.
func (c *checker) checkMarks(ctx context.Context) Result {
	store, project := engine.Marks(c.api), c.Policy.Project.Name
	listed, err := record.List(ctx, store, project)
	if err == nil && len(listed.Of(marks.Project)) == 0 {
		if c.NoProbe {
			return skip("it would have to write a mark, and %v", errNoProbe)
		}
		err = marks.Try(ctx, store, project)
	}
	if refusal, refused := errors.AsType[marks.NotStoredError](err); refused {
		return fail("%s", refusal.Problem()).fix(marks.NotStoredFix)
	}
	if err != nil {
		return couldNotCheck(err)
	}
	return ok("the engine stores the marks that protect sandboxes and images")
}
