package storage

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// places are the paths whose category is known. A file gets the category of the deepest place above it.
type places struct {
	exact map[string]Category
	// patterns are the places that contain *, by their number of slashes. The first that matches wins.
	patterns map[int][]pattern
	// home is the sandbox's HOME, if it sets one.
	home string
}

type pattern struct {
	glob     string
	category Category
}

// stateVariables are the environment variables that tell an agent where to keep its settings and credentials.
var stateVariables = []string{
	"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
}

// newPlaces returns the places of a sandbox. The project's paths override the built-in table,
// and the working directory overrides both.
func newPlaces(workdir string, env []string, projectPaths map[string]Category) places {
	dirs := directoriesIn(env)
	p := places{exact: map[string]Category{}, patterns: map[int][]pattern{}, home: dirs["HOME"]}
	for _, row := range categoryTable {
		for _, place := range row.places {
			p.add(place, row.category)
		}
	}
	// A home directory or an agent's state may be below /tmp, and must not be taken for temporary files.
	if strings.HasPrefix(p.home, "/tmp/") || strings.HasPrefix(p.home, "/var/tmp/") {
		p.add(p.home, Other)
	}
	for _, name := range stateVariables {
		if dirs[name] != "" {
			p.add(dirs[name], State)
		}
	}
	configured := slices.Sorted(maps.Keys(projectPaths))
	for _, place := range configured {
		p.protectMatches(place, projectPaths[place])
	}
	for _, place := range configured {
		p.add(place, projectPaths[place])
	}
	if workdir = path.Clean("/" + workdir); workdir != "/" {
		p.exact[workdir] = Workspace
	}
	return p
}

// directoriesIn returns the environment variables whose value is an absolute path other than /.
func directoriesIn(env []string) map[string]string {
	dirs := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if path.IsAbs(value) && path.Clean(value) != "/" {
			dirs[name] = value
		}
	}
	return dirs
}

// expand replaces a leading ~ with each possible home directory.
func (p places) expand(place string) []string {
	rest, inHome := strings.CutPrefix(place, "~")
	if !inHome {
		return []string{path.Clean(place)}
	}
	return []string{path.Join("/root", rest), path.Join("/home/*", rest), path.Join(cmp.Or(p.home, "/root"), rest)}
}

// add overrides any earlier place with the same path or pattern.
func (p places) add(place string, category Category) {
	for _, each := range p.expand(place) {
		if strings.Contains(each, "*") {
			depth := strings.Count(each, "/")
			p.patterns[depth] = slices.Insert(p.patterns[depth], 0, pattern{each, category})
		} else {
			p.exact[each] = category
		}
	}
}

// protectMatches gives a category to the exact places that match a pattern, if that makes them harder to remove.
// An exact place is looked up before any pattern, so adding the pattern alone would not protect them.
func (p places) protectMatches(place string, category Category) {
	for _, glob := range p.expand(place) {
		for known, current := range p.exact {
			if matched, _ := path.Match(glob, known); matched && category.betterProtectedThan(current) {
				p.exact[known] = category
			}
		}
	}
}

// byCleanability groups all the places. Each is written as CATEGORY:PATTERN.
func (p places) byCleanability() map[Cleanability][]string {
	groups := map[Cleanability][]string{}
	add := func(place string, category Category) {
		groups[category.Cleanability()] = append(groups[category.Cleanability()], string(category)+":"+place)
	}
	for place, category := range p.exact {
		add(place, category)
	}
	for _, patterns := range p.patterns {
		for _, each := range patterns {
			add(each.glob, each.category)
		}
	}
	return groups
}

// at returns the category of a path that is itself a place.
func (p places) at(file string) (category Category, isPlace bool) {
	if category, ok := p.exact[file]; ok {
		return category, true
	}
	for _, candidate := range p.patterns[strings.Count(file, "/")] {
		// This runs for every file, and comparing the prefix is much faster than matching.
		if prefix, _, _ := strings.Cut(candidate.glob, "*"); strings.HasPrefix(file, prefix) {
			if matched, _ := path.Match(candidate.glob, file); matched {
				return candidate.category, true
			}
		}
	}
	return "", false
}

// categoryOf returns the category of the deepest place that is, or contains, an absolute path.
func (p places) categoryOf(file string) Category {
	for ; len(file) > 1; file = path.Dir(file) {
		if category, isPlace := p.at(file); isPlace {
			return category
		}
	}
	return Other
}
