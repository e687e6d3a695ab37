package refusal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Store is a directory that holds each sandbox's refusals so far, since a proxy's log rotates. An empty one holds nothing.
type Store string

// StoreBeside returns the store that goes with a history file.
func StoreBeside(historyFile string) Store {
	if historyFile == "" {
		return ""
	}
	return Store(filepath.Join(filepath.Dir(historyFile), "refusals"))
}

// Record is written whole, with the counts and how far they go, so that no line counts twice however writers race.
type Record struct {
	Format   int
	ReadTo   time.Time
	Refusals []Refusal
}

const recordFormat = 1

func (store Store) path(id string) string { return filepath.Join(string(store), id+".json") }

// Load returns an empty record if none can be read.
func (store Store) Load(id string) Record {
	var r Record
	if content, err := os.ReadFile(store.path(id)); store == "" || err != nil || json.Unmarshal(content, &r) != nil || r.Format != recordFormat {
		return Record{Format: recordFormat}
	}
	return r
}

// Save is an economy: without it, what the proxy's log still holds is read again.
func (store Store) Save(id string, r Record) {
	r.Format = recordFormat
	if content, err := json.Marshal(r); store != "" && err == nil && os.MkdirAll(string(store), 0o700) == nil {
		_ = atomicwriter.WriteFile(store.path(id), content, 0o600)
	}
}

// Forget removes what is stored of a sandbox that is gone.
func (store Store) Forget(id string) {
	if store != "" {
		_ = os.Remove(store.path(id))
	}
}

// Sweep removes records by age, since nothing tells of the sandboxes that plain docker has removed.
func (store Store) Sweep() {
	entries, _ := os.ReadDir(string(store))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 90*units.Day {
			_ = os.Remove(filepath.Join(string(store), entry.Name()))
		}
	}
}
