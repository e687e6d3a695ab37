package parallel

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

// countedListing returns the Get of a listing that takes cost to read, and whose value is the number of reads so far.
func countedListing(t *testing.T, cost time.Duration) func(since time.Time) int {
	reads := 0
	listing := &SharedListing[int]{Read: func(context.Context) (int, error) {
		time.Sleep(cost)
		reads++
		return reads, nil
	}}
	return func(since time.Time) int {
		value, err := listing.Get(t.Context(), since)
		assert.NilError(t, err)
		return value
	}
}

func TestASlowerListingIsUsedForLonger(t *testing.T) {
	for cost, reuse := range map[time.Duration]time.Duration{time.Second: 3 * time.Second, time.Minute: LongestReuse} {
		synctest.Test(t, func(t *testing.T) {
			get := countedListing(t, cost)
			assert.Equal(t, get(time.Time{}), 1)
			time.Sleep(reuse - time.Nanosecond)
			assert.Equal(t, get(time.Time{}), 1)
			time.Sleep(time.Nanosecond)
			assert.Equal(t, get(time.Time{}), 2)
		})
	}
}

func TestAListingThatBeganTooEarlyIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		get, began := countedListing(t, time.Second), time.Now()
		assert.Equal(t, get(time.Time{}), 1)
		assert.Equal(t, get(began.Add(-time.Nanosecond)), 1)
		assert.Equal(t, get(began), 2)
	})
}
