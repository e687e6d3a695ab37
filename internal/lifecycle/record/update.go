package record

import (
	"context"
	"errors"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Purpose is why the record is brought up to date.
type Purpose int

// The purposes.
const (
	// ToChange is for a command that changes what exists. A directory that has no harness.yaml of the project
	// is not recorded for it.
	ToChange Purpose = iota
	// ToCreate is for a command that makes sandboxes or images.
	ToCreate
)

// Update brings the record up to date, and returns base with the recorded rules applied. Everything that changes the
// project calls it first. It fails if the name is another project's, or if the back end cannot store marks.
func (r *Record) Update(
	ctx context.Context, b backend.Backend, base sandbox.Rules, projectMarks marks.Set, purpose Purpose,
) (sandbox.Rules, error) {
	res := r.resolve(ctx, b, projectMarks)
	rules := res.applyTo(base)
	if r == nil || res.takenBy != nil {
		return rules, NameTakenError(rules)
	}

	before := Entries(projectMarks)
	known := slices.ContainsFunc(before, func(e Entry) bool { return e.isAt(r.Dir) })
	if !known && purpose == ToChange && (r.Loaded == nil || r.Name == Borrowed) {
		// What this directory's file would replace stays too, since the file itself is not recorded.
		if len(before) == 0 {
			return rules, marks.IgnoreFullDisk(marks.Try(ctx, b, r.Project))
		}
		return rules, nil
	}

	res.addOwnEntry(ctx)
	written, err := res.write(ctx, b, before)
	if err != nil && purpose == ToChange {
		return rules, marks.IgnoreFullDisk(err)
	}
	if err != nil || known || len(written) == 0 {
		return rules, err
	}
	return r.yieldToEarlierStranger(ctx, b, rules, written)
}

// addOwnEntry makes sure that the checkout has an entry, and that the entry has the checkout's present keys.
func (res *resolution) addOwnEntry(ctx context.Context) {
	r := res.record
	own := -1
	for i, e := range res.entries {
		if e.isAt(r.Dir) && e.Err == nil {
			own = i
		}
	}
	if own < 0 {
		if r.Name == Borrowed && len(res.entries) > 0 {
			return
		}
		own, res.entries = len(res.entries), append(res.entries, Entry{Machine: owner.Machine(), Dir: r.Dir})
	}
	e := &res.entries[own]
	if e.Name < r.Name {
		e.Mark, e.Name = marks.Mark{}, r.Name
	}
	if r.Name != Identified {
		return
	}
	if keys := keysOf(ctx, r.Dir, e.Keys); !slices.Equal(keys, e.Keys) {
		e.Mark, e.Keys = marks.Mark{}, keys
	}
}

// write adds the new entries, and only then removes those of before that no longer count.
func (res resolution) write(ctx context.Context, store marks.Store, before []Entry) (written marks.Set, err error) {
	ctx = context.WithoutCancel(ctx)
	stays := map[string]bool{}
	for _, e := range res.entries {
		if e.written() {
			stays[e.Mark.ID] = true
			continue
		}
		mark, err := marks.Put(ctx, store, e.encode(res.record.Project), nil)
		if err != nil {
			return written, err
		}
		written = append(written, mark)
	}
	var replaced marks.Set
	for _, e := range before {
		if !stays[e.Mark.ID] {
			replaced = append(replaced, e.Mark)
		}
	}
	return written, store.RemoveMarks(ctx, replaced...)
}

// yieldToEarlierStranger settles a race between two projects for a name that neither had: the first mark wins.
func (r *Record) yieldToEarlierStranger(
	ctx context.Context, store marks.Store, rules sandbox.Rules, written marks.Set,
) (sandbox.Rules, error) {
	now, err := List(ctx, store, r.Project)
	if err != nil {
		return rules, err
	}
	earlier := Entries(now)
	if own := slices.IndexFunc(earlier, func(e Entry) bool { return e.isAt(r.Dir) }); own >= 0 {
		earlier = earlier[:own]
	}
	stranger := r.findStranger(ctx, earlier)
	if stranger == nil {
		return rules, nil
	}
	rules.NameTakenBy = stranger.Place()
	return rules, errors.Join(NameTakenError(rules), store.RemoveMarks(context.WithoutCancel(ctx), written...))
}

// Adopt records the checkout as one of the project's, whatever the others are.
// With replaceRules, its file's rules also take the place of all that are recorded.
func (r *Record) Adopt(ctx context.Context, store marks.Store, replaceRules bool) error {
	listed, err := List(ctx, store, r.Project)
	if err != nil {
		return err
	}
	before := Entries(listed)
	res := resolution{record: r, entries: slices.Clone(before)}
	if replaceRules {
		res.entries = slices.DeleteFunc(res.entries, func(e Entry) bool { return e.Err != nil || e.isAt(r.Dir) })
		for i, e := range res.entries {
			if e.Version != "" {
				res.entries[i] = e.withoutRules()
			}
		}
	}
	res.readFiles(ctx)
	res.addOwnEntry(ctx)
	_, err = res.write(ctx, store, before)
	return err
}
