package engine

import (
	"context"
	"sync"
	"time"
)

// LongestReuse is the most that a listing is reused for.
const LongestReuse = 10 * time.Second

// Fresh shares an engine-wide listing among the workers that each re-check one item.
// A listing for every item would make a pass quadratic. Instead a listing serves for three times
// as long as it took, up to LongestReuse: milliseconds on a usual engine.
type Fresh[T any] struct {
	Read func(context.Context) (T, error)

	mutex   sync.Mutex
	value   T
	err     error
	began   time.Time
	expires time.Time
}

// Get returns the listing, and reads it again if it is no longer fresh or was begun before since.
func (f *Fresh[T]) Get(ctx context.Context, since time.Time) (T, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if now := time.Now(); !now.Before(f.expires) || !f.began.After(since) {
		f.began = now
		f.value, f.err = f.Read(ctx)
		f.expires = time.Now().Add(min(3*time.Since(now), LongestReuse))
	}
	return f.value, f.err
}
