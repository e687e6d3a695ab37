// Package parallel helps many workers act on many items at once.
package parallel

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// Map calls f for each item, at most limit at a time, and returns the results in the order of the items.
// It calls f even after a cancellation: requests then fail at once, and each item still gets a result of its own.
func Map[T, R any](limit int, items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			results[i] = f(item)
			return nil
		})
	}
	_ = group.Wait()
	return results
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
