package parallel

import (
	"context"
	"sync"
	"time"
)

// LongestReuse is the longest time for which a SharedListing is used again.
const LongestReuse = 10 * time.Second

// SharedListing shares one listing of the whole engine among workers that each check one item.
//
// A new listing for each item would make the work quadratic. Instead, a listing is used again for three times as
// long as it took to make, up to LongestReuse. On a usual engine that is some milliseconds.
type SharedListing[T any] struct {
	Read func(context.Context) (T, error)

	mutex   sync.Mutex
	value   T
	err     error
	began   time.Time
	expires time.Time
}

// Get returns the listing. It reads it again if it has expired, or if it was begun before since.
func (l *SharedListing[T]) Get(ctx context.Context, since time.Time) (T, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if now := time.Now(); !now.Before(l.expires) || !l.began.After(since) {
		l.began = now
		l.value, l.err = l.Read(ctx)
		l.expires = time.Now().Add(min(3*time.Since(now), LongestReuse))
	}
	return l.value, l.err
}
