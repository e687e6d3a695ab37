package watch

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/prune"
)

// firstRetry is how long after a failure a prune is tried again. The pause doubles until it reaches the interval.
const firstRetry = 5 * time.Second

func (w *Watch) pruneAtIntervals(ctx context.Context) {
	retry := backoff.ExponentialBackOff{InitialInterval: min(firstRetry, w.Every), Multiplier: 2, MaxInterval: w.Every}
	for {
		pause := w.Every
		if w.prune(ctx) {
			retry.Reset()
		} else {
			pause = retry.NextBackOff()
		}
		if parallel.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// prune prunes once, and reports whether all of it worked.
func (w *Watch) prune(ctx context.Context) bool {
	var items []prune.Item
	c, err := w.Client.Reload()
	if err == nil {
		items, err = c.Prune(ctx, w.Prune)
	}
	if err != nil && len(items) == 0 {
		w.reportFailure(ctx, "", "not pruning", err)
		return false
	}
	for _, item := range items {
		if item.Action != prune.Keep || item.Unreadable {
			w.report(Prune, item.Name, "%s: %s", item.Action, item.Reason)
		}
		if item.Work != "" {
			w.report(Prune, item.Name, "work: %s", item.Work)
		}
		for _, v := range item.AnonymousVolumes() {
			w.report(Prune, item.Name, "%s with %s", item.Action, v)
		}
	}
	w.report(Prune, "", "%s", prune.Summary(items))
	return err == nil
}
