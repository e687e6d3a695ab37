package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Writer is a sandbox that has writable mounts of this machine's files.
type Writer struct {
	ID, Engine string
	// Paths are the sources of the mounts.
	Paths []string
	// Policy is the one that the sandbox was created with.
	Policy Policy
	// Until is the time from which it could no longer write. It is zero while it still can.
	Until time.Time
}

// State is what is known about a writer's sandbox.
type State int

// The states of a writer. Gone is the zero State, so it is what a map gives for a sandbox that is not listed.
const (
	Gone State = iota
	Stopped
	Active
)

// AddWriter records a sandbox. Call it before the sandbox starts.
func (s Store) AddWriter(w Writer) error {
	w.Paths = slices.Clone(w.Paths)
	for i, path := range w.Paths {
		w.Paths[i] = RealPath(path)
	}
	return s.write(writersDir, w.ID, w)
}

// Writer returns the record of one sandbox, if it has one.
func (s Store) Writer(id string) (Writer, bool) { return read[Writer](s, writersDir, id) }

// Writers lists the recorded sandboxes of one engine that are not known to be gone.
func (s Store) Writers(engine string) []Writer {
	return slices.DeleteFunc(readAll[Writer](s, writersDir), func(w Writer) bool { return w.Engine != engine })
}

// SetState records what has become of a writer, and reports whether it has just been found to have ended.
func (s Store) SetState(w Writer, state State) (ended bool, err error) {
	switch {
	case state == Active && !w.Until.IsZero():
		w.Until = time.Time{}
		return false, s.write(writersDir, w.ID, w)
	case state == Stopped && w.Until.IsZero():
		w.Until = time.Now()
		return true, s.write(writersDir, w.ID, w)
	case state != Gone:
		return false, nil
	}
	// A harness.yaml that the sandbox left in a subdirectory may be used much later, so each path is remembered.
	// The time is now even for a sandbox that was seen stopped, because it may have been started again since.
	for _, path := range w.Paths {
		past := Writer{ID: w.ID, Paths: []string{path}, Policy: w.Policy, Until: time.Now()}
		if err := s.write(pastWritersDir, path, past); err != nil {
			return false, err
		}
	}
	s.remove(writersDir, w.ID)
	return true, nil
}

// Tidy forgets the checkouts and the past mounts whose directories no longer exist.
func (s Store) Tidy() {
	removeIfGone := func(kind, path string) {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			s.remove(kind, path)
		}
	}
	for _, c := range readAll[Checkout](s, baselinesDir) {
		removeIfGone(baselinesDir, c.Root)
	}
	for _, w := range readAll[Writer](s, pastWritersDir) {
		for _, path := range w.Paths {
			removeIfGone(pastWritersDir, path)
		}
	}
}

// couldChange reports whether the sandbox could write to a checkout's harness.yaml, or replace it, after it was read.
func (w Writer) couldChange(c Checkout) bool {
	if !w.Until.IsZero() && w.Until.Before(c.ReadAt) {
		return false
	}
	return slices.ContainsFunc(w.Paths, func(path string) bool { return contains(path, c.Root) || contains(path, c.File) })
}

// contains compares the files as well as their names, because some file systems ignore the case of a name.
func contains(outer, path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	outerInfo, outerErr := os.Stat(outer)
	for ; path != outer; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && outerErr == nil && os.SameFile(info, outerInfo) {
			return true
		}
		if filepath.Dir(path) == path {
			return false
		}
	}
	return true
}

// RealPath gives a file one name, however it was reached.
func RealPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// WritablePaths returns the paths on this machine that binds, in the syntax of docker run -v, let a sandbox write to.
func WritablePaths(binds []string) []string {
	var paths []string
	for _, bind := range binds {
		drive := filepath.VolumeName(bind)
		parts := strings.Split(bind[len(drive):], ":")
		readOnly := len(parts) > 2 && slices.Contains(strings.Split(parts[2], ","), "ro")
		if source := drive + parts[0]; filepath.IsAbs(source) && !readOnly {
			paths = append(paths, filepath.Clean(source))
		}
	}
	return paths
}
