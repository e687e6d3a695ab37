package storage

import (
	"slices"
	"time"
)

// Rules say what a clean may take.
type Rules struct {
	Categories []Category
	// Before is the time, on the engine's clock, from which a change keeps a file. Zero keeps none for that.
	Before time.Time
}

// NewRules keeps what changed within minAge of now.
func NewRules(categories []Category, minAge time.Duration, now time.Time) Rules {
	if minAge == 0 {
		return Rules{Categories: categories}
	}
	return Rules{Categories: categories, Before: now.Add(-minAge)}
}

// hazards is what, beside a file's own facts, can keep it.
type hazards struct {
	open   map[uint64]bool
	shared map[string]bool
	// weak is set if root in the sandbox cannot remove from every directory.
	weak bool
	// only, if set, holds the paths of an earlier plan, beyond which nothing may go.
	only map[string]bool
}

const fromImage = "from the image, so removing it frees nothing"

// keeps says why a file stays, or nothing.
func (p *Plan) keeps(f *file, h hazards) string {
	m := p.scan.mountOf(f.dir.path)
	switch {
	case h.open[f.inode.number], f.kind == special:
		return "held open by a process"
	case m != nil && !m.writable:
		return "on a read-only volume"
	case m != nil && h.shared[m.volume]:
		return "on a volume that another container uses"
	case !f.own:
		return fromImage
	case !p.rules.Before.IsZero() && f.modified >= p.rules.Before.Unix():
		return "changed within min-age"
	case h.only != nil && f.kind != directory && !h.only[f.path()]:
		return "new since the plan"
	}
	return ""
}

// judgeStores gives one reason to each package store, since half of one is corrupt.
func (p *Plan) judgeStores(h hazards) map[string]string {
	reasons, hasOwn := map[string]string{}, map[string]bool{}
	if p.outcomes[PackageStores] == nil {
		return reasons
	}
	for f, spot := range p.scan.tree.all {
		if spot.category != PackageStores {
			continue
		}
		reason := p.keeps(f, h)
		if f.kind == directory && !h.open[f.inode.number] {
			reason = ""
		}
		hasOwn[spot.place] = hasOwn[spot.place] || f.own && f.kind != directory
		if reason != "" && reason != fromImage {
			reasons[spot.place] = "in a store with a file that is " + reason
		}
	}
	for place, own := range hasOwn {
		switch {
		case p.scan.Partial():
			reasons[place] = "in a store that may not have been read whole"
		case slices.ContainsFunc(p.scan.mounts, func(m mountPoint) bool { return m.volume == "" && within(m.path, place) }):
			reasons[place] = "in a store that is partly the host's"
		case h.weak:
			reasons[place] = "in a store that might go only in part, since the sandbox lacks DAC_OVERRIDE"
		case !own:
			reasons[place] = fromImage
		}
	}
	return reasons
}
