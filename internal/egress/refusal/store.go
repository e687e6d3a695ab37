package refusal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Store is the path of a directory that keeps each sandbox's refusals, because a proxy's log is rotated.
// With an empty path, nothing is stored.
type Store string

// StoreBeside returns the store in the same directory as a history file.
func StoreBeside(historyFile string) Store {
	if historyFile == "" {
		return ""
	}
	return Store(filepath.Join(filepath.Dir(historyFile), "refusals"))
}

// Record holds one sandbox's counts and the time up to which the log has been read.
// Both are written together, so that no line is counted twice even when several processes write.
type Record struct {
	Format   int
	ReadTo   time.Time
	Refusals []Refusal
}

const recordFormat = 1

func (store Store) path(id string) string { return filepath.Join(string(store), id+".json") }

// Load returns a sandbox's record, or an empty record if none can be read.
func (store Store) Load(id string) Record {
	var r Record
	content, err := os.ReadFile(store.path(id))
	if store == "" || err != nil || json.Unmarshal(content, &r) != nil || r.Format != recordFormat {
		return Record{Format: recordFormat}
	}
	return r
}

// Save stores a sandbox's record. It ignores errors, because the refusals that are still in the log can be read again.
func (store Store) Save(id string, r Record) {
	r.Format = recordFormat
	content, err := json.Marshal(r)
	if store != "" && err == nil && os.MkdirAll(string(store), 0o700) == nil {
		_ = atomicwriter.WriteFile(store.path(id), content, 0o600)
	}
}

// Forget removes the record of a sandbox that is gone.
func (store Store) Forget(id string) {
	if store != "" {
		_ = os.Remove(store.path(id))
	}
}

// Sweep removes old records. They pile up because nobody calls Forget for a sandbox that "docker rm" removes.
func (store Store) Sweep() {
	entries, _ := os.ReadDir(string(store))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > 90*units.Day {
			_ = os.Remove(filepath.Join(string(store), entry.Name()))
		}
	}
}
