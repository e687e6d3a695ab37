package limits

import (
	"context"
	"io"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend"
)

// losingCluster loses its first connections to a sandbox.
type losingCluster struct {
	backend.Cluster

	losses int
}

func (c *losingCluster) OpenCounters(context.Context, string) backend.CounterReader {
	c.losses--
	return connection{lost: c.losses >= 0}
}

type connection struct{ lost bool }

func (c connection) Read(context.Context) (backend.Counters, error) {
	if c.lost {
		return backend.Counters{}, io.ErrUnexpectedEOF
	}
	return backend.Counters{MemoryBytes: 1000}, nil
}

func (connection) Close() {}

func TestThePodOfACommandThatEndsAtThatMomentStillHasItsMemoryRead(t *testing.T) {
	used, err := clusterPlace{&losingCluster{losses: 1}}.memoryInUse(t.Context(), "id")
	assert.NilError(t, err)
	assert.Equal(t, used, int64(1000))

	_, err = clusterPlace{&losingCluster{losses: 2}}.memoryInUse(t.Context(), "id")
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
