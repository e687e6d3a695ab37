package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestRequestEndsAtItsDeadline(t *testing.T) {
	for name, tc := range map[string]struct {
		ctx  context.Context
		want time.Duration
	}{
		"default":                 {t.Context(), 30 * time.Second},
		"configured":              {WithTimeout(t.Context(), time.Second), time.Second},
		"slow":                    {Slow(t.Context()), 5 * time.Minute},
		"brief":                   {Brief(t.Context()), 3500 * time.Millisecond},
		"brief on a slow network": {Brief(WithTimeout(t.Context(), 2*time.Minute)), 12 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api, start := dockertest.New(), time.Now()
				api.Before("Ping", dockertest.Hang)
				_, err := Call(WithTimeout(t.Context(), Timeout(tc.ctx)), api.Ping, client.PingOptions{})
				assert.ErrorIs(t, err, TimeoutError{After: tc.want})
				assert.ErrorContains(t, err, "the engine did not answer within")
				assert.Equal(t, time.Since(start), tc.want)
			})
		})
	}
}

func TestCancelledRequestReturnsTheCause(t *testing.T) {
	interrupted := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(interrupted)
	_, err := Call(ctx, dockertest.New().Ping, client.PingOptions{})
	assert.ErrorIs(t, err, interrupted)
}

// overSSH has the address that docker/cli gives to a client whose connections go through ssh.
type overSSH struct{ client.APIClient }

func (overSSH) DaemonHost() string { return "http://docker.example.com" }

func TestMapKeepsTheOrderAndLimitsConcurrency(t *testing.T) {
	for want, api := range map[int64]client.APIClient{32: dockertest.New(), 6: overSSH{}} {
		synctest.Test(t, func(t *testing.T) {
			items := make([]int, 100)
			for i := range items {
				items[i] = i
			}
			var started atomic.Int64
			release, results := make(chan struct{}), make(chan []int)
			go func() {
				results <- Map(api, items, func(item int) int {
					started.Add(1)
					<-release
					return item
				})
			}()
			synctest.Wait()
			assert.Check(t, started.Load() == want, "%d started at once", started.Load())
			close(release)
			assert.DeepEqual(t, <-results, items)
		})
	}
}
