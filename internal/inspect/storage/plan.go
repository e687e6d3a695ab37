package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Outcome is what a clean does, or would do, to one category. The counts are of files.
type Outcome struct {
	Category   Category
	FreedBytes int64
	Removed    int
	Kept       int
	Failed     int
	// KeptBecause counts the kept files by reason.
	KeptBecause map[string]int `json:",omitempty"`
}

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

// Sum adds up outcomes.
func Sum(outcomes []Outcome) (total Outcome) {
	for _, o := range outcomes {
		total.FreedBytes += o.FreedBytes
		total.Removed += o.Removed
		total.Kept += o.Kept
		total.Failed += o.Failed
	}
	return total
}

// Plan is the files that a clean would remove.
type Plan struct {
	scan     *Scan
	rules    Rules
	outcomes map[Category]*Outcome
	doomed   []doomed
	// emptied are directories that go if nothing is left in them.
	emptied []*file
}

type doomed struct {
	*file

	category Category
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

// Plan decides on a scan's files. It fails where it cannot tell what is in use.
func (sc *Scanner) Plan(ctx context.Context, scan *Scan, rules Rules) (*Plan, error) {
	return sc.plan(ctx, scan, rules, nil)
}

func (sc *Scanner) plan(ctx context.Context, scan *Scan, rules Rules, only map[string]bool) (*Plan, error) {
	switch {
	case !scan.Live:
		return nil, errors.New("files can be removed only in a running sandbox that has sh, find, xargs and stat")
	case scan.TimedOut:
		return nil, errors.New("the scan reached its time limit, so a repository or a new file may have been missed: raise --timeout")
	}
	overrides := func(capability string) bool {
		name := strings.TrimPrefix(strings.ToUpper(capability), "CAP_")
		return name == "ALL" || name == "DAC_OVERRIDE"
	}
	settings := sc.Sandbox.Details.HostConfig
	h := hazards{only: only, weak: slices.ContainsFunc(settings.CapDrop, overrides) && !slices.ContainsFunc(settings.CapAdd, overrides)}
	var err error
	if h.open, err = openInodes(ctx, sc.API, sc.Sandbox.ID); err != nil {
		return nil, fmt.Errorf("what it holds open cannot be read: %w", err)
	}
	if h.shared, err = sharedVolumes(ctx, sc.API, sc.Sandbox.ID); err != nil {
		return nil, err
	}
	return decide(scan, rules, h), nil
}

const fromImage = "from the image, so removing it frees nothing"

func decide(scan *Scan, rules Rules, h hazards) *Plan {
	p := &Plan{scan: scan, rules: rules, outcomes: map[Category]*Outcome{}}
	for _, category := range rules.Categories {
		if category.Cleanability() != None {
			p.outcomes[category] = &Outcome{Category: category, KeptBecause: map[string]int{}}
		}
	}
	stores := p.judgeStores(h)
	for f, spot := range scan.tree.all {
		outcome := p.outcomes[spot.category]
		if outcome == nil {
			continue
		}
		reason := p.keeps(f, h)
		if spot.category == PackageStores {
			reason = stores[spot.place]
		}
		switch {
		case f.kind != directory && reason == "":
			p.doomed = append(p.doomed, doomed{f, spot.category})
		case f.kind != directory:
			outcome.Kept++
			outcome.KeptBecause[reason]++
		case reason == "" && f.path() != spot.place:
			p.emptied = append(p.emptied, f)
		}
	}
	return p
}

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

// Outcomes is what the plan would do, in the order of the categories.
func (p *Plan) Outcomes() []Outcome { return p.tally(func(doomed) bool { return true }) }

// tally counts a file as freed only if it was the sandbox's own and every one of its names is gone.
func (p *Plan) tally(gone func(doomed) bool) []Outcome {
	totals := map[Category]*Outcome{}
	for category, outcome := range p.outcomes {
		totals[category] = new(*outcome)
	}
	unlinked := map[inode]uint32{}
	for _, d := range p.doomed {
		total := totals[d.category]
		if !gone(d) {
			total.Failed++
			continue
		}
		total.Removed++
		if d.links > 1 {
			unlinked[d.inode]++
		}
		if d.own && (d.links <= 1 || unlinked[d.inode] == d.links) {
			total.FreedBytes += d.bytes
		}
	}
	var outcomes []Outcome
	for _, category := range Categories() {
		if totals[category] != nil {
			outcomes = append(outcomes, *totals[category])
		}
	}
	return outcomes
}

// Empty reports whether applying the plan would do nothing.
func (p *Plan) Empty() bool { return len(p.doomed) == 0 }
