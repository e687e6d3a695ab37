package record

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// forgetOthersAfter is the age at which another machine's checkout counts as gone, because CI machines never come back.
const forgetOthersAfter = 30 * units.Day

func (e Entry) isGone(now time.Time) bool {
	if !e.OnThisMachine() {
		return now.Sub(e.Mark.Created) > forgetOthersAfter
	}
	_, err := os.Stat(e.Dir)
	return errors.Is(err, fs.ErrNotExist)
}

// Obsolete returns the marks of checkouts that are gone, unless they still protect or identify something.
func Obsolete(ctx context.Context, b backend.Backend, project string, projectMarks marks.Set, now time.Time) []Entry {
	var gone, present []Entry
	for _, e := range Entries(projectMarks) {
		if e.Err == nil && e.isGone(now) {
			gone = append(gone, e)
		} else {
			present = append(present, e)
		}
	}
	unused := sync.OnceValue(func() bool {
		unused, _ := IsUnused(ctx, b, project)
		return unused
	})
	return slices.DeleteFunc(gone, func(e Entry) bool {
		standsIn := func(other Entry) bool { return other.Name >= e.Name && other.Rules.covers(e.Rules) }
		return !slices.ContainsFunc(present, standsIn) && !unused()
	})
}

// FormerNames returns the names under which this checkout's project was recorded before it was renamed.
// A name that any checkout may still be using is left out.
func (r *Record) FormerNames(ctx context.Context, store marks.Store, now time.Time) ([]string, error) {
	if r == nil || r.Name == Borrowed {
		return nil, nil
	}
	listed, err := List(ctx, store, "")
	if err != nil {
		return nil, err
	}
	entries := Entries(listed)
	ownKeys := sync.OnceValue(func() []string {
		var known []string
		for _, e := range entries {
			if e.isAt(r.Dir) {
				known = append(known, e.Keys...)
			}
		}
		return keysOf(ctx, r.Dir, known)
	})

	related := map[string]bool{}
	for _, e := range entries {
		name := e.Mark.Project
		if name != r.Project && e.Name != Borrowed && (e.isAt(r.Dir) || shareKey(ownKeys(), e.Keys)) {
			related[name] = true
		}
	}
	for _, e := range entries {
		if related[e.Mark.Project] && r.mayStillUse(e, now) {
			delete(related, e.Mark.Project)
		}
	}
	return slices.Sorted(maps.Keys(related)), nil
}

// BorrowsANameInUse reports whether the caller only borrows the name of a project that a checkout may still use.
// Such a caller does not know the project's images, so it cannot tell which of them have been renamed.
func (r *Record) BorrowsANameInUse(projectMarks marks.Set, now time.Time) bool {
	return r != nil && r.Name == Borrowed &&
		slices.ContainsFunc(Entries(projectMarks), func(e Entry) bool { return r.mayStillUse(e, now) })
}

func (r *Record) mayStillUse(e Entry, now time.Time) bool {
	switch {
	case e.Name == Borrowed, e.isGone(now):
		return false
	case !e.OnThisMachine():
		return true
	}
	file, err := r.Read(e.Dir)
	return err != nil || file.Project == e.Mark.Project
}
