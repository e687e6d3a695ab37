package policy

import (
	"path/filepath"
	"slices"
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

// Review is the result of comparing a checkout with its baseline.
type Review struct {
	// Wider describes what the checkout now gives that it did not give before.
	Wider []string
	// Writable is true if Wider is not empty, and a sandbox could have made those changes.
	Writable bool
}

// Review compares a checkout with its baseline, using compare. Only if something is wider, it calls unrecorded
// for the writers that the store may not know, such as containers that other programs created.
func (s Store) Review(now Checkout, compare func(now, old Policy) []string, unrecorded func() ([]Writer, error)) (Review, error) {
	baseline, found := s.baseline(now)
	if !found {
		return s.reviewFirstUse(now, compare), nil
	}
	review := Review{Wider: compare(now.Policy, baseline.Policy)}
	if len(review.Wider) == 0 {
		return review, nil
	}
	others, err := unrecorded()
	now.ReadAt = baseline.ReadAt
	review.Writable = slices.ContainsFunc(append(s.allWriters(), others...), func(w Writer) bool {
		return w.couldChange(baseline) || w.couldChange(now)
	})
	return review, err
}

// reviewFirstUse is for a harness.yaml that was never used. If a sandbox could have created it, it is compared with
// what that sandbox got.
func (s Store) reviewFirstUse(now Checkout, compare func(now, old Policy) []string) Review {
	now.ReadAt = time.Time{}
	var wider []string
	for _, w := range s.allWriters() {
		if w.couldChange(now) {
			wider = append(wider, compare(now.Policy, w.Policy)...)
		}
	}
	return Review{Wider: added(nil, wider), Writable: len(wider) > 0}
}

// allWriters reads the past writers last, so that one which is moved there meanwhile is not missed.
func (s Store) allWriters() []Writer {
	return append(readAll[Writer](s, writersDir), readAll[Writer](s, pastWritersDir)...)
}

// baseline looks below the root too, because deleting a harness.yaml moves the root to a directory above it.
func (s Store) baseline(c Checkout) (Checkout, bool) {
	for _, dir := range c.dirsUpToRoot() {
		if baseline, found := read[Checkout](s, baselinesDir, dir); found {
			return baseline, true
		}
	}
	return Checkout{}, false
}

func (c Checkout) dirsUpToRoot() []string {
	var dirs []string
	for dir := c.Dir; len(dir) > len(c.Root); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return append(dirs, c.Root)
}

// Accept makes a reading the checkout's baseline.
func (s Store) Accept(c Checkout) error {
	if old, found := s.baseline(c); found && c.Policy.Project == "" {
		c.Policy.Project = old.Policy.Project
	}
	if err := s.write(baselinesDir, c.Root, c); err != nil {
		return err
	}
	for _, dir := range c.dirsUpToRoot() {
		if dir != c.Root {
			s.remove(baselinesDir, dir)
		}
	}
	return nil
}

// NoteIfNotWider records that a new reading gives no more than the baseline. The sandboxes that ended before that
// reading are then known not to have widened it, so a later edit needs no approval.
func (s Store) NoteIfNotWider(c Checkout) error {
	baseline, found := read[Checkout](s, baselinesDir, c.Root)
	if !found || len(c.Policy.WiderThan(baseline.Policy)) > 0 {
		return nil
	}
	baseline.ReadAt, baseline.File = c.ReadAt, c.File
	return s.write(baselinesDir, c.Root, baseline)
}
