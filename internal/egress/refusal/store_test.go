package refusal

import (
	"os"
	"path/filepath"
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

func TestForgetRemovesOneRecord(t *testing.T) {
	store := StoreBeside(filepath.Join(t.TempDir(), "history.jsonl"))
	for _, id := range []string{"gone", "stays"} {
		store.Save(id, Record{Refusals: []Refusal{{Host: "a.example", Count: 1}}})
	}
	store.Forget("gone")
	assert.Equal(t, len(store.Load("gone").Refusals), 0)
	assert.Equal(t, len(store.Load("stays").Refusals), 1)
}
