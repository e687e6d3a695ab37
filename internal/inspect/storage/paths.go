package storage

import (
	"slices"
	"strings"
)

// Action is what cleaning does, or would do, to one file.
type Action string

// The values of Action. A plan has only ActionRemove and ActionKeep.
const (
	ActionRemove  Action = "remove"
	ActionRemoved Action = "removed"
	ActionFailed  Action = "failed"
	ActionKeep    Action = "keep"
)

// Path is one file in a category that is being cleaned.
type Path struct {
	Path     string
	Category Category
	Bytes    int64
	Action   Action
	// Reason says why the file is kept, in the words of Outcome.KeptBecause.
	Reason string `json:",omitempty"`
	// Cause names the process, the link or the error behind Reason, if there is one.
	Cause string `json:",omitempty"`
}

// Paths says what the plan would do to each file, in the order of their paths.
func (p *Plan) Paths() []Path { return p.paths(func(removal) Action { return ActionRemove }) }

// Paths says what became of each file, in the order of their paths.
func (r Result) Paths() []Path {
	return r.plan.paths(func(each removal) Action {
		if r.isGone(each) {
			return ActionRemoved
		}
		return ActionFailed
	})
}

func (p *Plan) paths(actionOf func(removal) Action) []Path {
	paths := make([]Path, 0, len(p.removals))
	for _, r := range p.removals {
		paths = append(paths, Path{Path: r.path(), Category: r.category, Bytes: r.bytes, Action: actionOf(r)})
	}
	for d := range p.decisions {
		if d.kind != directory && d.why.keeps() {
			paths = append(paths, Path{
				Path: d.path(), Category: d.where.category, Bytes: d.bytes, Action: ActionKeep,
				Reason: d.why.summary, Cause: d.why.cause,
			})
		}
	}
	slices.SortFunc(paths, func(a, b Path) int { return strings.Compare(a.Path, b.Path) })
	return paths
}
