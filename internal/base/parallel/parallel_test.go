package parallel

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
)

func TestMapKeepsTheOrderAndTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		results := make(chan []int)
		go func() {
			results <- Map(2, []int{4, 3, 2, 1}, func(n int) int {
				started.Add(1)
				time.Sleep(time.Duration(n) * time.Second)
				return n * n
			})
		}()
		synctest.Wait()
		assert.Check(t, started.Load() == 2)
		assert.DeepEqual(t, <-results, []int{16, 9, 4, 1})
	})
}

func TestSleepReturnsTheCauseOfACancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("out of time")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, cause)
		defer cancel()
		assert.NilError(t, Sleep(ctx, 59*time.Second))
		assert.ErrorIs(t, Sleep(ctx, 2*time.Second), cause)
	})
}
