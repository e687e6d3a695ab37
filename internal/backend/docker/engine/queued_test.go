package engine

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
)

// turnWatcher is an engine that records how many turns are taken while its answer is being read.
type turnWatcher struct {
	client.APIClient

	turns  chan struct{}
	answer io.Reader
	taken  int
}

func (w *turnWatcher) ContainerStats(context.Context, string, client.ContainerStatsOptions) (client.ContainerStatsResult, error) {
	return client.ContainerStatsResult{Body: io.NopCloser(w)}, nil
}

func (w *turnWatcher) Read(into []byte) (int, error) {
	w.taken = len(w.turns)
	return w.answer.Read(into)
}

func TestASampleKeepsItsTurnUntilItIsReadAndAStreamTakesNone(t *testing.T) {
	for stream, want := range map[bool]int{false: 1, true: 0} {
		watcher := &turnWatcher{turns: make(chan struct{}, 1), answer: strings.NewReader("{}")}
		result, err := queued{watcher, watcher.turns}.ContainerStats(t.Context(), "a", client.ContainerStatsOptions{Stream: stream})
		assert.NilError(t, err)
		answer, err := io.ReadAll(result.Body)
		assert.NilError(t, err)
		assert.Equal(t, string(answer), "{}")
		assert.Equal(t, watcher.taken, want)
		assert.Equal(t, len(watcher.turns), 0)
	}
}
