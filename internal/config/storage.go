package config

import (
	"errors"
	"path"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

func (r reader) readStorage(v value) {
	v.readKeys(keys{"paths": r.readStoragePaths})
}

func (r reader) readStoragePaths(v value) {
	r.StoragePaths = map[string]string{}
	for _, e := range v.entries() {
		e.checkKey(text.CheckVisible)
		e.checkKey(checkCanMatch)
		dir := path.Clean(e.key)
		hasValidStart := strings.HasPrefix(dir, "/") || strings.HasPrefix(dir, "~/")
		if !hasValidStart || dir == "/" {
			e.checkKey(text.CheckUnquoted)
			e.failf("expected a path inside the sandbox that is below / or ~")
		}
		r.StoragePaths[dir] = parseValue(e.value, r.parsers.StorageCategory)
		e.recordAsSourceOf("storage.paths." + dir)
	}
}

var (
	severalPaths   = lazy.Regexp(`[,;]\s*~?/|\s~?/|\{[^}]*,[^}]*\}`)
	variableInPath = lazy.Regexp(`\$(\{|HOME\b|USER\b)`)
)

// checkCanMatch refuses a key of storage.paths that would match no file, so that clean would remove what it names.
func checkCanMatch(key string) error {
	_, patternErr := path.Match(key, "")
	switch {
	case severalPaths().MatchString(key):
		return errors.New("looks like several paths: give each path a key of its own")
	case variableInPath().MatchString(key):
		return errors.New("has a variable, but harness.yaml does not expand variables: write ~ for a home directory")
	case strings.Contains(key, "*") && patternErr != nil:
		return errors.New(`is not a valid pattern: close each [, or write it as \[`)
	}
	return nil
}
