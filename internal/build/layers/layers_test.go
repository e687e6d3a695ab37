package layers

import (
	"testing"

	"github.com/moby/moby/api/types/image"
	"github.com/opencontainers/go-digest"
	"gotest.tools/v3/assert"
)

func TestEachLayerIsFreedOnce(t *testing.T) {
	history := []image.HistoryResponseItem{{CreatedBy: "CMD x"}, {CreatedBy: "RUN b", Size: 1}, {CreatedBy: "WORKDIR /"}, {CreatedBy: "RUN a", Size: 10}, {Size: 100}}
	ledger := &Ledger{holders: map[digest.Digest]int{}, images: map[string]stack{}}
	ledger.add("one", newStack([]string{"base", "a", "dir", "b1"}, history))
	ledger.add("two", newStack([]string{"base", "a", "dir", "b2"}, history))
	ledger.add("elsewhere", newStack([]string{"base", "b1"}, nil))
	assert.Equal(t, ledger.Release("one"), int64(1))
	assert.Equal(t, ledger.Release("one"), int64(0))
	assert.Equal(t, ledger.Release("two"), int64(11))
}
