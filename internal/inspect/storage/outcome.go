package storage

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
