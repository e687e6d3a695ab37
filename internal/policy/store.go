package policy

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// Store is a directory on this machine that remembers policies and mounts. It is not on the engine, because a checkout
// is the same whichever engine it is used with. Each record is a file of its own, so commands need no lock.
// If Dir is empty, the store has no records and cannot be written.
type Store struct{ Dir string }

// baselines has the last reading of each checkout that was accepted, by its root.
func (s Store) baselines() table[Checkout] { return table[Checkout]{s, "checkouts"} }

// writers has the writers that are not known to be gone, by their ID.
func (s Store) writers() table[Writer] { return table[Writer]{s, "sandboxes"} }

// pastWriters has one record for each path that sandboxes which are gone could write to.
func (s Store) pastWriters() table[Writer] { return table[Writer]{s, "mounts"} }

const formatVersion = 1

type record interface{ Checkout | Writer }

// table is a subdirectory of the store.
type table[R record] struct {
	store Store
	name  string
}

// file is what is stored for one record.
type file[R record] struct {
	Format int
	Record R
}

func (t table[R]) dir() string { return filepath.Join(t.store.Dir, t.name) }

func (t table[R]) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(t.dir(), fmt.Sprintf("%x.json", sum[:16]))
}

func (t table[R]) put(key string, r R) error {
	if t.store.Dir == "" {
		return errors.New("there is no home directory, and XDG_STATE_HOME is not set")
	}
	content, err := json.Marshal(file[R]{Format: formatVersion, Record: r})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(t.dir(), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(t.path(key), content, 0o600)
}

// remove ignores a failure, because a record that stays can only cause one more question.
func (t table[R]) remove(key string) { _ = os.Remove(t.path(key)) }

// get fails only for a record that is known to exist, and cannot be read.
func (t table[R]) get(key string) (r R, found bool, err error) {
	if _, err := os.Lstat(t.path(key)); err != nil || t.store.Dir == "" {
		return r, false, nil //nolint:nilerr // A directory that cannot be entered was never written either.
	}
	return t.read(t.path(key))
}

// all returns the records that can be read, and an error if there are others.
func (t table[R]) all() (records []R, err error) {
	if t.store.Dir == "" {
		return nil, nil
	}
	entries, _ := os.ReadDir(t.dir())
	for _, entry := range entries {
		// The name of a file that is still being written ends in digits.
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		r, found, readErr := t.read(filepath.Join(t.dir(), entry.Name()))
		if found {
			records = append(records, r)
		}
		err = errors.Join(err, readErr)
	}
	return records, err
}

func (table[R]) read(path string) (r R, found bool, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, false, nil
	}
	var stored file[R]
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err == nil && stored.Format != formatVersion {
		err = fmt.Errorf("its format is %d, and this release knows only format %d", stored.Format, formatVersion)
	}
	if err != nil {
		return r, false, fmt.Errorf("the record %s cannot be read: %w", path, err)
	}
	return stored.Record, true, nil
}
