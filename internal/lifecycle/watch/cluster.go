package watch

import (
	"context"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/sandbox"
)

// run is one run of a sandbox's command, as far as it has been reported.
type run struct {
	started time.Time
	ended   bool
}

// followCluster picks the starts and the endings out of the many changes to a project's pods.
func (w *Watch) followCluster(ctx context.Context) {
	began, runs := time.Now(), map[string]run{}
	w.Cluster.Follow(ctx, w.Client.Project(), backend.Follower{
		Connected: func() {
			// Some of them may have been removed unseen.
			began, runs = time.Now(), map[string]run{}
			w.catchUp(ctx)
		},
		Lost: w.reportLoss,
		Changed: func(s backend.Sandbox) {
			last, now := runs[s.ID], run{s.Started, s.Exited()}
			if runs[s.ID] = now; s.BeingRemoved() {
				delete(runs, s.ID)
				return
			}
			switch isNew := !now.started.Equal(last.started) || now.ended != last.ended; {
			case !isNew:
			case s.State == sandbox.StateRunning:
				w.workers.Go(func() { w.applyLimits(ctx, w.reload(ctx, s.Project()), s.ID) })
			case !now.ended || s.Finished.Before(began):
			case s.TimedOut:
				w.report(TimedOut, s.Name, "%s", s.HowItEnded())
			case s.OOMKilled:
				w.reportMemoryKill(s.Name)
			}
		},
	})
}
