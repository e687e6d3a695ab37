// Package storage finds what fills a sandbox's disk, and removes what comes back by itself.
package storage

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// places finds the category that a path starts, if it starts one. The deepest place above a file decides for it.
type places struct {
	exact    map[string]Category
	patterns map[int][]pattern
}

type pattern struct {
	glob     string
	category Category
}

// newPlaces ranks the working directory over the project's own paths, and those over the table.
func newPlaces(workdir string, env []string, extra map[string]Category) places {
	dirs := map[string]string{}
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); path.IsAbs(value) && path.Clean(value) != "/" {
			dirs[name] = value
		}
	}
	home := dirs["HOME"]
	p := places{exact: map[string]Category{}, patterns: map[int][]pattern{}}
	add := func(place string, category Category) {
		expanded := []string{place}
		if rest, inHome := strings.CutPrefix(place, "~"); inHome {
			expanded = []string{"/root" + rest, "/home/*" + rest, cmp.Or(home, "/root") + rest}
		}
		for _, each := range expanded {
			if each = path.Clean(each); strings.Contains(each, "*") {
				depth := strings.Count(each, "/")
				p.patterns[depth] = append([]pattern{{each, category}}, p.patterns[depth]...)
			} else {
				p.exact[each] = category
			}
		}
	}
	for _, k := range kinds {
		for place := range strings.FieldsSeq(k.places) {
			add(place, k.category)
		}
	}
	// A home under /tmp is not scratch, and neither is wherever an agent is told to keep its state.
	if strings.HasPrefix(home, "/tmp/") || strings.HasPrefix(home, "/var/tmp/") {
		add(home, Other)
	}
	for name := range strings.FieldsSeq("CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME") {
		if dirs[name] != "" {
			add(dirs[name], State)
		}
	}
	for _, place := range slices.Sorted(maps.Keys(extra)) {
		add(place, extra[place])
	}
	if workdir = path.Clean("/" + workdir); workdir != "/" {
		p.exact[workdir] = Workspace
	}
	return p
}

func (p places) all(yield func(string, Category) bool) {
	for place, category := range p.exact {
		if !yield(place, category) {
			return
		}
	}
	for _, patterns := range p.patterns {
		for _, each := range patterns {
			if !yield(each.glob, each.category) {
				return
			}
		}
	}
}

func (p places) at(file string) (Category, bool) {
	if category, ok := p.exact[file]; ok {
		return category, true
	}
	for _, candidate := range p.patterns[strings.Count(file, "/")] {
		if fixed, _, _ := strings.Cut(candidate.glob, "*"); strings.HasPrefix(file, fixed) {
			if matched, _ := path.Match(candidate.glob, file); matched {
				return candidate.category, true
			}
		}
	}
	return "", false
}

// around returns the category of the deepest place that is or holds an absolute path.
func (p places) around(file string) Category {
	for ; len(file) > 1; file = path.Dir(file) {
		if category, listed := p.at(file); listed {
			return category
		}
	}
	return Other
}
