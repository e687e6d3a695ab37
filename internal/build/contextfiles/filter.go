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

// patterns returns the patterns of the files to copy and of the files to ignore.
// If a path to copy leads through a symbolic link, the link's target is copied too.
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

// match is the result of both sets of patterns for one path. A directory's result is passed down to its entries.
type match struct{ included, excluded patternResult }

func (m match) selected() bool { return m.included.matches && !m.excluded.matches }

func (f filter) match(path string, parent match) (m match, err error) {
	if m.included, err = f.includes.match(path, parent.included); err == nil {
		m.excluded, err = f.excludes.match(path, parent.excluded)
	}
	return m, err
}

// mayContainSelected lets the walk skip a large ignored directory, such as node_modules.
func (f filter) mayContainSelected(dir string, m match) bool {
	return (m.included.matches || f.includes.mayMatchBelow(dir, false)) &&
		(!m.excluded.matches || f.excludes.mayMatchBelow(dir, true))
}

type matcher struct {
	*patternmatcher.PatternMatcher

	// literals has a piece of plain text from each pattern. A path can match a pattern only if it contains that text.
	literals []string
}

// patternResult is the result of one matcher for one path.
type patternResult struct {
	matches bool
	info    patternmatcher.MatchInfo
}

func newMatcher(patterns []string) (m matcher, err error) {
	if m.PatternMatcher, err = patternmatcher.New(patterns); err != nil {
		return m, err
	}
	for _, p := range m.Patterns() {
		pattern, literal := filepath.ToSlash(p.String()), ""
		pieces := strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("*?/", r) })
		if len(pieces) > 0 && !strings.ContainsAny(pattern, `[]^\`) {
			literal = pieces[len(pieces)-1]
		}
		m.literals = append(m.literals, literal)
	}
	return m, nil
}

// match looks for the literals first, to save time. A pattern such as **/*.log becomes a regular expression,
// and running that takes as long as the file's stat call.
func (m matcher) match(path string, parent patternResult) (v patternResult, err error) {
	if !slices.ContainsFunc(m.literals, func(literal string) bool { return strings.Contains(path, literal) }) {
		return parent, nil
	}
	v.matches, v.info, err = m.MatchesUsingParentResults(path, parent.info)
	return v, err
}

// mayMatchBelow reports whether a pattern could match a path inside dir. If exceptions is set,
// it looks only at the patterns that start with "!", and otherwise only at the others.
func (m matcher) mayMatchBelow(dir string, exceptions bool) bool {
	return slices.ContainsFunc(m.Patterns(), func(p *patternmatcher.Pattern) bool {
		if p.Exclusion() != exceptions {
			return false
		}
		pattern := filepath.ToSlash(p.String())
		if wildcard := strings.IndexAny(pattern, `*?[]^\`); wildcard >= 0 {
			pattern = pattern[:wildcard]
			if strings.HasPrefix(dir, pattern) {
				return true
			}
		}
		return strings.HasPrefix(pattern, dir+"/")
	})
}
