package config

import (
	"fmt"
	"path/filepath"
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
