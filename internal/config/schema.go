package config

import (
	"fmt"
	"path/filepath"

	"github.com/docker-harness/docker-harness/limits"
)

func (c *Config) readFile() error {
	content, err := readText(c.File)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	return c.decode(filepath.Base(c.File), content)
}

func (c *Config) decode(name string, content []byte) error {
	doc := &document{name: name, sources: c.sources}
	doc.parse(content).read(keys{
		"project":   into(&c.Project, ParseProject),
		"version":   into(&c.Version, ParseVersion),
		"images":    c.readImages,
		"sandboxes": c.readSandboxes,
		"probes":    c.readProbes,
		"storage":   c.readStorage,
		"network":   c.readNetwork,
		"limits":    c.readLimits,
	})
	return doc.err
}

func (c *Config) readLimits(v value) {
	known := keys{}
	for _, r := range limits.Resources() {
		known[string(r)] = func(v value) { c.Limits[r] = parsed(v, r.Parse) }
	}
	v.read(known)
}
