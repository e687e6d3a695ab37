package layers

import (
	"testing"

	"github.com/moby/moby/api/types/image"
	"gotest.tools/v3/assert"
)

func twoImagesOnOneBase() *Ledger {
	history := []image.HistoryResponseItem{
		{CreatedBy: "CMD x"}, {CreatedBy: "RUN b", Size: 1}, {CreatedBy: "WORKDIR /"}, {CreatedBy: "RUN a", Size: 10}, {Size: 100},
	}
	ledger := newLedger()
	ledger.add("one", newStack([]string{"base", "a", "dir", "b1"}, history))
	ledger.add("two", newStack([]string{"base", "a", "dir", "b2"}, history))
	// Its layer b1 is not the b1 of the first image, because different layers are below it.
	ledger.add("elsewhere", newStack([]string{"base", "b1"}, nil))
	return ledger
}

func TestEachLayerIsFreedOnce(t *testing.T) {
	ledger := twoImagesOnOneBase()
	assert.Equal(t, ledger.Remove("one"), int64(1))
	assert.Equal(t, ledger.Remove("one"), int64(0))
	assert.Equal(t, ledger.Remove("two"), int64(11))
}

func TestEachLayerIsCountedOnce(t *testing.T) {
	ledger := twoImagesOnOneBase()
	assert.Equal(t, ledger.CountOnce("one"), int64(111))
	assert.Equal(t, ledger.CountOnce("two"), int64(1))
	assert.Equal(t, ledger.CountOnce("one"), int64(0))
	assert.Equal(t, ledger.CountOnce("unknown"), int64(0))
}

func TestAnEntryThatMadeNoLayerUnderstatesWhatIsFreed(t *testing.T) {
	history := []image.HistoryResponseItem{{CreatedBy: "WORKDIR /"}, {CreatedBy: "RUN a", Size: 10}, {Size: 100}, {Size: -1}}
	assert.DeepEqual(t, newStack([]string{"base", "a"}, history).sizes, []int64{0, 110})
	assert.DeepEqual(t, newStack(nil, history).sizes, []int64{})
}
