package refusal

import (
	"os"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

func TestSweepTakesOnlyOldRecords(t *testing.T) {
	store := Store(t.TempDir())
	for id, age := range map[string]time.Duration{"old": 91 * units.Day, "recent": 89 * units.Day} {
		at := time.Now().Add(-age)
		store.Save(id, Record{Format: recordFormat, ReadTo: at})
		assert.NilError(t, os.Chtimes(store.path(id), at, at))
	}
	store.Sweep()
	assert.Check(t, store.Load("old").ReadTo.IsZero())
	assert.Check(t, !store.Load("recent").ReadTo.IsZero())
}
