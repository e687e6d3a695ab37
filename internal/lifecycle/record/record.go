// Package record keeps a project's rules and identity on the engine, so that a command follows them from any directory.
//
// Each checkout that has used the engine has one mark. The mark says which repository the checkout belongs to, and what
// its harness.yaml wants to be kept. The strictest of all those rules applies. A checkout's rules are replaced only by
// a file that is known to be a later version of the one that they came from.
package record

import (
	"context"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Record is one checkout's view of what is recorded about its project.
// A nil Record has no checkout: it follows the recorded rules, and records nothing.
type Record struct {
	Project string
	// Dir is the checkout's root, with symbolic links resolved. It is empty if there is none on this machine.
	Dir  string
	Name NameSource
	// Read reads harness.yaml in a directory on this machine, as it is at that moment.
	// It fails if the file has a mistake, or if the directory is no longer a project's root.
	Read func(dir string) (File, error)
	// Loaded is what the caller read when it started. It is nil if there was no file with settings.
	Loaded *Rules
	// MinAge, if it is set, overrides every recorded minimum age.
	MinAge *time.Duration
}

// NameSource says how much a checkout's name for its project proves.
type NameSource int

// The sources of a name.
const (
	// Borrowed is a name from a flag or an environment variable, which is not the directory's own.
	Borrowed NameSource = iota
	// Declared is a name in the files of a directory that git does not know. Any copy of it is the same project.
	Declared
	// Identified is the name of a git repository or of a directory, which an unrelated one may have too.
	Identified
)

// File is what a checkout's harness.yaml says.
type File struct {
	// Project is the name that the directory gives itself.
	Project string
	// Path and Version are empty if there is no file, or if it has no settings. Such a file changes no rule.
	Path string
	// Version identifies the file's content. See VersionOf.
	Version  string
	Rules    Rules
	Settings Settings
}

// WithMinAge returns a copy in which minAge, if it is set, overrides the recorded minimum ages.
func (r *Record) WithMinAge(minAge *time.Duration) *Record {
	if r == nil {
		return nil
	}
	changed := *r
	changed.MinAge = minAge
	return &changed
}

// Rules returns base with the recorded rules applied. projectMarks are the marks on the project itself.
// It changes nothing on the engine.
func (r *Record) Rules(ctx context.Context, b backend.Backend, base sandbox.Rules, projectMarks marks.Set) sandbox.Rules {
	return r.resolve(ctx, b, projectMarks).applyTo(base)
}

// ReadRules is Rules for a caller that has not read the marks.
func (r *Record) ReadRules(ctx context.Context, b backend.Backend, base sandbox.Rules) (sandbox.Rules, error) {
	listed, err := List(ctx, b, base.Project)
	return r.Rules(ctx, b, base, listed), err
}

// List reads the marks of a project's checkouts, or those of every project if the name is empty.
func List(ctx context.Context, store marks.Store, project string) (marks.Set, error) {
	return store.ListMarks(ctx, marks.Filter{Project: project, Kind: marks.Project})
}

// StricterElsewhere returns the entries that keep more than the checkout's own file asks for.
func (r *Record) StricterElsewhere(ctx context.Context, b backend.Backend, projectMarks marks.Set) []Entry {
	if r == nil || r.Loaded == nil {
		return nil
	}
	resolved := r.resolve(ctx, b, projectMarks)
	if resolved.takenBy != nil {
		return nil
	}
	return slices.DeleteFunc(resolved.entries, func(e Entry) bool { return e.Version == "" || r.Loaded.covers(e.Rules) })
}

// NameTakenError is the error of a checkout whose project's name belongs to another project on the engine.
// It matches sandbox.ErrNotOurs.
func NameTakenError(rules sandbox.Rules) error {
	if rules.NameTakenBy == "" {
		return nil
	}
	return failure.New(sandbox.ErrNotOurs, "the name %q belongs to another project, at %s, whose sandboxes run in the same place. "+
		`Give this one a name of its own, with "project: NAME" in harness.yaml. `+
		"If both are the same project, run: docker harness project adopt", rules.Project, rules.NameTakenBy)
}
