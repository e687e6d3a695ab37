package config

import (
	"path"
	"strings"
)

func (r reader) readStorage(v value) {
	v.readKeys(keys{"paths": r.readStoragePaths})
}

func (r reader) readStoragePaths(v value) {
	r.StoragePaths = map[string]string{}
	for _, e := range v.entries() {
		dir := path.Clean(e.key)
		hasValidStart := strings.HasPrefix(dir, "/") || strings.HasPrefix(dir, "~/")
		if !hasValidStart || dir == "/" {
			e.failf("expected a path inside the sandbox that is below / or ~")
		}
		r.StoragePaths[dir] = parseValue(e.value, r.parsers.StorageCategory)
		e.recordAsSourceOf("storage.paths." + dir)
	}
}
