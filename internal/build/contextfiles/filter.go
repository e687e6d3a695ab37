package contextfiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/tonistiigi/fsutil"
)

// patterns returns what is copied, with the targets of the links on the way there, and what is ignored.
func (s Selection) patterns() (includes, excludes []string, err error) {
	dir, err := fsutil.NewFS(s.Dir)
	if err != nil {
		return nil, nil, err
	}
	if includes, err = fsutil.FollowLinks(dir, s.Paths); err != nil {
		return nil, nil, err
	}
	file, err := os.Open(s.IgnoreFile)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(filepath.Join(s.Dir, ".dockerignore"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return includes, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	excludes, err = ignorefile.ReadAll(file)
	return includes, excludes, err
}

// filter chooses files. Its matchers compile their patterns on first use, so two goroutines cannot share one.
type filter struct{ includes, excludes matcher }

func newFilter(includes, excludes []string) (f filter, err error) {
	if f.includes, err = newMatcher(includes); err == nil {
		f.excludes, err = newMatcher(excludes)
	}
	return f, err
}

// match is what the patterns say of one path. A directory's is passed down to what it holds.
type match struct{ included, excluded verdict }

func (m match) selected() bool { return m.included.matches && !m.excluded.matches }

func (f filter) match(path string, parent match) (m match, err error) {
	if m.included, err = f.includes.match(path, parent.included); err == nil {
		m.excluded, err = f.excludes.match(path, parent.excluded)
	}
	return m, err
}

// mayHoldSelected is what keeps the walk out of node_modules and its like.
func (f filter) mayHoldSelected(dir string, m match) bool {
	return (m.included.matches || f.includes.mayMatchBelow(dir, false)) && (!m.excluded.matches || f.excludes.mayMatchBelow(dir, true))
}

type matcher struct {
	*patternmatcher.PatternMatcher

	// clues hold a piece of plain text from each pattern, which every path that it matches must contain.
	clues []string
}

// verdict is one matcher's.
type verdict struct {
	matches bool
	info    patternmatcher.MatchInfo
}

func newMatcher(patterns []string) (m matcher, err error) {
	if m.PatternMatcher, err = patternmatcher.New(patterns); err != nil {
		return m, err
	}
	for _, p := range m.Patterns() {
		pattern, clue := filepath.ToSlash(p.String()), ""
		pieces := strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("*?/", r) })
		if len(pieces) > 0 && !strings.ContainsAny(pattern, `[]^\`) {
			clue = pieces[len(pieces)-1]
		}
		m.clues = append(m.clues, clue)
	}
	return m, nil
}

// match looks for the clues first. A pattern such as **/*.log is a regular expression, which costs as much as the file's stat.
func (m matcher) match(path string, parent verdict) (v verdict, err error) {
	if !slices.ContainsFunc(m.clues, func(clue string) bool { return strings.Contains(path, clue) }) {
		return parent, nil
	}
	v.matches, v.info, err = m.MatchesUsingParentResults(path, parent.info)
	return v, err
}

// mayMatchBelow looks at a matcher's exceptions, which start with "!", or else at its other patterns.
func (m matcher) mayMatchBelow(dir string, exceptions bool) bool {
	return slices.ContainsFunc(m.Patterns(), func(p *patternmatcher.Pattern) bool {
		if p.Exclusion() != exceptions {
			return false
		}
		pattern := filepath.ToSlash(p.String())
		if wildcard := strings.IndexAny(pattern, `*?[]^\`); wildcard >= 0 {
			if pattern = pattern[:wildcard]; strings.HasPrefix(dir, pattern) {
				return true
			}
		}
		return strings.HasPrefix(pattern, dir+"/")
	})
}
