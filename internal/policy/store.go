package policy

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Store is a directory on this machine that remembers policies and mounts. It is not on the engine, because a checkout
// is the same whichever engine it is used with. Each record is a file of its own, so commands need no lock.
type Store struct{ Dir string }

// The store's subdirectories.
const (
	baselinesDir   = "checkouts"
	writersDir     = "sandboxes"
	pastWritersDir = "mounts"
)

func (s Store) path(kind, key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(s.Dir, kind, fmt.Sprintf("%x.json", sum[:16]))
}

// write replaces a record in one step, so that no other command reads half of it.
func (s Store) write(kind, key string, record any) error {
	if s.Dir == "" {
		return errors.New("there is no home directory, and XDG_STATE_HOME is not set")
	}
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	dir := filepath.Join(s.Dir, kind)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "*.tmp")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), s.path(kind, key))
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// remove ignores a failure, because a record that stays can only cause one more question.
func (s Store) remove(kind, key string) { _ = os.Remove(s.path(kind, key)) }

func readFile[T any](path string) (record T, found bool) {
	content, err := os.ReadFile(path)
	found = err == nil && json.Unmarshal(content, &record) == nil
	return record, found
}

func read[T any](s Store, kind, key string) (record T, found bool) {
	if s.Dir == "" {
		return record, false
	}
	return readFile[T](s.path(kind, key))
}

func readAll[T any](s Store, kind string) []T {
	if s.Dir == "" {
		return nil
	}
	var records []T
	entries, _ := os.ReadDir(filepath.Join(s.Dir, kind))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if record, found := readFile[T](filepath.Join(s.Dir, kind, entry.Name())); found {
			records = append(records, record)
		}
	}
	return records
}
