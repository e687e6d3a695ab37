package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Checkout is one reading of a checkout's harness.yaml. The last one that was accepted is the checkout's baseline.
type Checkout struct {
	// Root and File are real paths. File is empty if there is no harness.yaml.
	Root, File string
	// Dir is the directory that the command was run in, which may be below Root.
	Dir    string `json:"-"`
	Policy Policy
	// ReadAt is a moment just before the file was read.
	ReadAt time.Time
}

// baseline looks below the root too, because deleting a harness.yaml moves the root to a directory above it.
func (s Store) baseline(c Checkout) (Checkout, bool, error) {
	for _, dir := range append(c.dirsBelowRoot(), c.Root) {
		if baseline, found, err := s.baselines().get(dir); found || err != nil {
			return baseline, found, err
		}
	}
	return Checkout{}, false, nil
}

func (c Checkout) dirsBelowRoot() []string {
	var dirs []string
	for dir := c.Dir; len(dir) > len(c.Root) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// Accept makes a reading the checkout's baseline.
func (s Store) Accept(c Checkout) error {
	old, found, _ := s.baseline(c)
	if !found {
		// Tidying whenever a checkout is added keeps the store small, and costs the other runs nothing.
		s.tidy()
	}
	if c.Policy.Project == "" {
		c.Policy.Project = old.Policy.Project
	}
	if err := s.baselines().put(c.Root, c); err != nil {
		return err
	}
	for _, dir := range c.dirsBelowRoot() {
		s.baselines().remove(dir)
	}
	return nil
}

// NoteIfNotWider records that a new reading gives no more than the baseline. The sandboxes that ended before that
// reading are then known not to have widened it, so a later edit needs no approval.
func (s Store) NoteIfNotWider(c Checkout) error {
	baseline, found, _ := s.baselines().get(c.Root)
	if !found || len(c.Policy.WiderThan(baseline.Policy)) > 0 {
		return nil
	}
	baseline.ReadAt, baseline.File = c.ReadAt, c.File
	return s.baselines().put(c.Root, baseline)
}

// tidy forgets the checkouts and the past mounts whose directories no longer exist.
func (s Store) tidy() {
	isGone := func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	baselines, _ := s.baselines().all()
	for _, c := range baselines {
		if isGone(c.Root) {
			s.baselines().remove(c.Root)
		}
	}
	past, _ := s.pastWriters().all()
	for _, w := range past {
		for _, path := range w.Paths {
			if isGone(path) {
				s.pastWriters().remove(path)
			}
		}
	}
}
