package storage

// Outcome is what cleaning does, or would do, to one category. Removed, Kept and Failed are numbers of files.
type Outcome struct {
	Category   Category
	FreedBytes int64
	Removed    int
	Kept       int
	Failed     int
	// KeptBecause counts the kept files by reason.
	KeptBecause map[string]int `json:",omitempty"`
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

// Outcomes says what the plan would do, in the order of Categories.
func (p *Plan) Outcomes() []Outcome { return p.outcomes(func(removal) bool { return true }) }

// Outcomes says what was done, in the order of Categories.
func (r Result) Outcomes() []Outcome { return r.plan.outcomes(r.isGone) }

// outcomes counts the planned files as removed or failed.
func (p *Plan) outcomes(isGone func(removal) bool) []Outcome {
	totals := map[Category]*Outcome{}
	for category, kept := range p.kept {
		totals[category] = new(*kept)
	}
	linksRemoved := map[inode]uint32{}
	for _, r := range p.removals {
		total := totals[r.category]
		if !isGone(r) {
			total.Failed++
			continue
		}
		total.Removed++
		if r.links > 1 {
			linksRemoved[r.inode]++
		}
		// Space is freed only when the last hard link is removed, and never for a file of the image.
		if r.own && (r.links <= 1 || linksRemoved[r.inode] == r.links) {
			total.FreedBytes += r.bytes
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
