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
type filter struct {
	includes, excludes *patternmatcher.PatternMatcher
}

// match is what the patterns say of one path. A directory's is passed down to what it holds.
type match struct {
	selected, included, excluded bool
	includes, excludes           patternmatcher.MatchInfo
}

func (f *filter) match(path string, parent match) (m match, err error) {
	m.included = true
	if len(f.includes.Patterns()) > 0 {
		m.included, m.includes, err = f.includes.MatchesUsingParentResults(path, parent.includes)
	}
	if err == nil && len(f.excludes.Patterns()) > 0 {
		m.excluded, m.excludes, err = f.excludes.MatchesUsingParentResults(path, parent.excludes)
	}
	m.selected = m.included && !m.excluded
	return m, err
}

// mayHoldSelected is what keeps the walk out of node_modules and its like.
func (f *filter) mayHoldSelected(dir string, m match) bool {
	return (m.included || mayMatchBelow(f.includes, false, dir)) && (!m.excluded || mayMatchBelow(f.excludes, true, dir))
}

// mayMatchBelow looks at a matcher's exceptions, which start with "!", or else at its other patterns.
func mayMatchBelow(matcher *patternmatcher.PatternMatcher, exceptions bool, dir string) bool {
	return slices.ContainsFunc(matcher.Patterns(), func(p *patternmatcher.Pattern) bool {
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
