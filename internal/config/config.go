// Package config finds harness.yaml, reads it, and fills in the defaults.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Config is a project's settings, resolved.
type Config struct {
	// Root is the directory that paths are relative to.
	Root string
	// File is the path of harness.yaml, if there is one.
	File string

	Project string
	Version string
	// Registry goes before the repository of each image that does not set one.
	Registry  string
	Images    []Image
	Sandboxes Sandboxes
	Limits    Limits
	Network   Network
	Probes    []Probe
	// StoragePaths are more places inside a sandbox.
	StoragePaths map[string]string

	parsers Parsers
	// versionInFiles is the version that the project's own files set, even if an override replaces it.
	versionInFiles string
	// sources says where the value of each key came from, by its dotted path.
	sources map[string]string
}

// Override is a value from outside the file, with the flag or variable that gave it.
type Override struct{ Value, Source string }

// Options say where to look, and what beats the file.
type Options struct {
	Dir      string
	Project  Override
	Version  Override
	Registry Override
}

// Load resolves the settings of the project that options.Dir is in.
func Load(options Options, parsers Parsers) (*Config, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("-C %s: no such directory", options.Dir)
	}
	c := &Config{Sandboxes: Sandboxes{MinAge: time.Hour}, parsers: parsers, sources: map[string]string{}}
	if c.Root, c.File, err = locate(dir); err != nil {
		return nil, err
	}
	if c.File != "" {
		if err := c.readFile(); err != nil {
			return nil, err
		}
	}
	named := c.Version
	if err := errors.Join(
		c.override("project", &c.Project, options.Project, ParseProject),
		c.override("version", &c.Version, options.Version, ParseVersion),
		c.override("registry", &c.Registry, options.Registry, ParseRegistry),
	); err != nil {
		return nil, err
	}
	if err := c.defaultIdentity(); err != nil {
		return nil, err
	}
	if c.Source("version") == razzouConfig {
		named = c.Version
	}
	c.versionInFiles = named
	return c, c.defaultImages()
}

// ReadText reads another small file in the way that harness.yaml is read.
func ReadText(path string) ([]byte, error) { return readText(path) }

// Validate reports the first mistake in a harness.yaml that is about to be written to root.
func Validate(root string, content []byte, parsers Parsers) error {
	if len(content) > maxFileBytes {
		return fmt.Errorf("%s would be larger than 1 MiB", FileNames[0])
	}
	c := &Config{Root: root, parsers: parsers, sources: map[string]string{}}
	return c.decode(FileNames[0], content)
}

func (c *Config) override(key string, field *string, o Override, parse func(string) (string, error)) (err error) {
	if o.Source == "" {
		return nil
	}
	if *field, err = parse(o.Value); err != nil {
		return fmt.Errorf("%s: %w", o.Source, err)
	}
	c.sources[key] = o.Source
	return nil
}

// Setting is one resolved value with its source.
type Setting struct{ Key, Value, Source string }

// SourceDefault is the source of a value that nothing sets.
const SourceDefault = "default"

// Source says where the value of a key, such as "limits.cpus", came from.
func (c *Config) Source(key string) string {
	if source, ok := c.sources[key]; ok {
		return source
	}
	return SourceDefault
}

// path resolves a path in the file. A backslash is read as a slash, so that one file serves every system.
func (c *Config) path(written string) string {
	written = filepath.FromSlash(backslashes.Replace(written))
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(c.Root, written)
}
