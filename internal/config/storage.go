package config

import (
	"path"
	"strings"
)

func (c *Config) readStorage(v value) {
	v.read(keys{"paths": func(v value) {
		c.StoragePaths = map[string]string{}
		for _, e := range v.entries() {
			place := path.Clean(e.key)
			if !strings.HasPrefix(place, "/") && !strings.HasPrefix(place, "~/") || place == "/" {
				e.value.failf("a place is a path below / or ~ inside the sandbox")
			}
			c.StoragePaths[place], c.sources["storage.paths."+place] = parsed(e.value, c.parsers.StorageCategory), e.value.place()
		}
	}})
}
