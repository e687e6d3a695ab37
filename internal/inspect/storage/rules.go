package storage

import (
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
)

// judge decides which files must be kept. It only looks at its fields, and asks the engine nothing.
type judge struct {
	scan          *Scan
	rules         Rules
	openInodes    map[uint64]bool
	sharedVolumes map[string]bool
	// lacksDACOverride is true if root in the sandbox cannot remove files from every directory.
	lacksDACOverride bool
	// approved are the paths in the plan that the user agreed to. If it is not nil, every other file is kept.
	approved map[string]bool
}

// keepReason says why a file must be kept. It is empty if the file may be removed.
func (j *judge) keepReason(f *file) string {
	m := j.scan.mountOf(f.dir.path)
	switch {
	case j.openInodes[f.inode.number], f.kind == special:
		return keptOpen
	case m != nil && !m.writable:
		return keptReadOnly
	case m != nil && j.sharedVolumes[m.volume]:
		return keptShared
	case !f.own:
		return keptFromImage
	case !j.rules.Before.IsZero() && f.modified >= j.rules.Before.Unix():
		return keptYoung
	case j.approved != nil && f.kind != directory && !j.approved[f.path()]:
		return keptUnplanned
	}
	return ""
}

// storeKeepReasons says why package stores must be kept, by their paths.
// A store is kept or removed as a whole, because a package manager takes half a store for a corrupt one.
func (j *judge) storeKeepReasons() map[string]string {
	reasons, hasOwnFiles := map[string]string{}, map[string]bool{}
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
		if reason := j.keepReason(f); reason != "" && reason != keptFromImage {
			reasons[store] = keptStorePrefix + reason
		}
	}
	for store := range hasOwnFiles {
		fromHost := func(m mountPoint) bool { return !m.isVolume() && within(m.path, store) }
		switch {
		case j.scan.Partial():
			reasons[store] = keptStoreUnread
		case slices.ContainsFunc(j.scan.mounts, fromHost):
			reasons[store] = keptStoreFromHost
		case j.lacksDACOverride:
			reasons[store] = keptStoreNoAccess
		case !hasOwnFiles[store]:
			reasons[store] = keptFromImage
		}
	}
	return reasons
}
