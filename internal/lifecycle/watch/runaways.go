package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/monitor"
	"github.com/docker-harness/docker-harness/sandbox"
)

// quietPeriod is how long a sandbox must have been free of a trouble before the same one is reported again.
const quietPeriod = 10 * time.Minute

// troubles has the time at which each sandbox last had one kind of trouble, by its ID.
type troubles map[string]time.Time

// isNew records that a sandbox has the trouble now, and reports whether that is worth a line.
func (t troubles) isNew(id string) bool {
	for other, last := range t {
		if time.Since(last) > quietPeriod {
			delete(t, other)
		}
	}
	_, continues := t[id]
	t[id] = time.Now()
	return !continues
}

func (w *Watch) reportMemoryKill(name string) {
	w.report(MemoryKill, name, "a process in it was killed for memory. To raise the limit: docker harness limits set --memory SIZE %s", name)
}

// DiskLimit is the topic of a sandbox that was stopped for being over its disk limit.
const DiskLimit Topic = "disk-limit"

// watchRunaways reports the sandboxes that are at their process limit, and stops those that are over their disk limit.
func (w *Watch) watchRunaways(ctx context.Context) {
	atLimit := troubles{}
	m := monitor.Monitor{
		API: w.API, Filters: w.sandboxFilter(),
		LeavesAlone: func(project string) bool { return w.clientOf(project) == nil },
		AtProcessLimit: func(s sandbox.Sandbox, count int64) {
			if atLimit.isNew(s.ID) {
				w.reportOf(s.Project(), ProcessLimit, s.Name, s.DescribeProcessLimit(count))
			}
		},
		OverDiskLimit: w.stopIfOverDiskLimit,
		Failed: func(s sandbox.Sandbox, err error) {
			w.reportOf(s.Project(), Failure, s.Name, "enforcing its disk limit: "+text.ErrorOnOneLine(err))
		},
	}
	if !w.All {
		m.Project = w.Client.Project()
	}
	m.Run(ctx)
}

func (w *Watch) stopIfOverDiskLimit(ctx context.Context, s sandbox.Sandbox) error {
	c := w.clientOf(s.Project())
	if c == nil {
		return nil
	}
	result, err := c.StopIfOverDiskLimit(ctx, s.ID)
	if result.Change != harness.Unchanged {
		w.reportOf(s.Project(), DiskLimit, s.Name, fmt.Sprintf("%s and kept: %s. %s", result.Change, result.Reason, result.Advice))
	}
	return err
}
