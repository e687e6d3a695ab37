package storage

import (
	"cmp"
	"slices"
	"time"
)

// Rules say which files may be removed.
type Rules struct {
	Categories []Category
	// Before keeps every file that changed at or after this time, on the engine's clock.
	// If it is zero, a file's age does not matter.
	Before time.Time
}

// NewRules returns rules that keep the files that changed less than minAge ago.
func NewRules(categories []Category, minAge time.Duration, now time.Time) Rules {
	if minAge == 0 {
		return Rules{Categories: categories}
	}
	return Rules{Categories: categories, Before: now.Add(-minAge)}
}

// The reasons to keep a file. They are the keys of Outcome.KeptBecause in JSON, so their words must not change.
const (
	keptOpen          = "held open by a process"
	keptReadOnly      = "on a read-only volume"
	keptShared        = "on a volume that another container uses"
	keptFromImage     = "from the image, so removing it frees nothing"
	keptYoung         = "changed within min-age"
	keptUnplanned     = "new since the plan"
	keptStorePrefix   = "in a store with a file that is "
	keptStoreUnread   = "in a store that may not have been read whole"
	keptStoreFromHost = "in a store that is partly the host's"
	keptStoreNoAccess = "in a store that might go only in part, since the sandbox lacks DAC_OVERRIDE"

	keptWorkdir          = "in a directory that a process works in"
	keptLinkedWorkspace  = "linked from the workspace"
	keptLinkedRepository = "linked from a repository"
	keptLinkedMount      = "linked from a bind mount"
	keptLinkedWorkdir    = "linked from a process's working directory"
	keptLinksUnread      = "possibly linked from a directory that cannot be read"
)

// reason says why a file is kept. The zero value means that it may be removed.
type reason struct {
	// summary is one of the constants above.
	summary string
	// cause names the process, the link or the error. It may be empty.
	cause string
}

func (r reason) keeps() bool { return r.summary != "" }

// judge decides which files must be kept. It only looks at its fields, and asks the engine nothing.
type judge struct {
	scan          *Scan
	rules         Rules
	openInodes    map[uint64]bool
	needed        neededPaths
	sharedVolumes map[string]bool
	// lacksDACOverride is true if root in the sandbox cannot remove files from every directory.
	lacksDACOverride bool
	// approved are the paths in the plan that the user agreed to. If it is not nil, every other file is kept.
	approved map[string]bool
}

// keepReason says why a file must be kept, if it must.
func (j *judge) keepReason(f *file) reason {
	m := j.scan.mountOf(f.dir.path)
	switch {
	case j.openInodes[f.inode.number], f.kind == special:
		return reason{summary: keptOpen}
	case m != nil && !m.writable:
		return reason{summary: keptReadOnly}
	case m != nil && j.sharedVolumes[m.volume]:
		return reason{summary: keptShared}
	case !f.own:
		return reason{summary: keptFromImage}
	case !j.rules.Before.IsZero() && f.modified >= j.rules.Before.Unix():
		return reason{summary: keptYoung}
	}
	if why := j.needed.reasonFor(f); why.keeps() {
		return why
	}
	if j.approved != nil && f.kind != directory && !j.approved[f.path()] {
		return reason{summary: keptUnplanned}
	}
	return reason{}
}

// storeKeepReasons says why package stores must be kept, by their paths.
// A store is kept or removed as a whole, because a package manager takes half a store for a corrupt one.
func (j *judge) storeKeepReasons() map[string]reason {
	reasons, hasOwnFiles := map[string]reason{}, map[string]bool{}
	for f, where := range j.scan.tree.all {
		if where.category != PackageStores {
			continue
		}
		store := where.place
		hasOwnFiles[store] = hasOwnFiles[store] || f.own && f.kind != directory
		// A directory keeps its store only if a process has it open.
		if f.kind == directory && !j.openInodes[f.inode.number] {
			continue
		}
		if why := j.keepReason(f); why.keeps() && why.summary != keptFromImage {
			reasons[store] = reason{keptStorePrefix + why.summary, cmp.Or(why.cause, f.path())}
		}
	}
	for store := range hasOwnFiles {
		fromHost := func(m mountPoint) bool { return !m.isVolume() && within(m.path, store) }
		switch {
		case j.scan.Partial():
			reasons[store] = reason{summary: keptStoreUnread}
		case slices.ContainsFunc(j.scan.mounts, fromHost):
			reasons[store] = reason{summary: keptStoreFromHost}
		case j.lacksDACOverride:
			reasons[store] = reason{summary: keptStoreNoAccess}
		case !hasOwnFiles[store]:
			reasons[store] = reason{summary: keptFromImage}
		}
	}
	return reasons
}
