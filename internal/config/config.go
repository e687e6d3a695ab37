// Package config finds harness.yaml, reads it into plain data, and fills in the defaults.
// The package project turns that data into the options of the packages that do the work.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/docker-harness/docker-harness/internal/egress/squid"
)

// Config is a project's settings, with overrides and defaults applied.
type Config struct {
	// Root is the directory that paths in the file are relative to.
	Root string
	// File is the path of harness.yaml. It is empty if the project has none.
	File string

	Project string
	Version string
	// Registry is put in front of the repository of each image that does not set its own.
	Registry  string
	Images    []Image
	Sandboxes Sandboxes
	Services  []Service
	Limits    Limits
	Disk      Disk
	Network   Network
	Probes    []Probe
	// Cluster is nil if the sandboxes run on a Docker engine.
	Cluster *Cluster
	// ClusterInFile is what Cluster would be without a flag or an environment variable.
	ClusterInFile *Cluster
	// StoragePaths maps a path inside a sandbox to the category of the files in it.
	StoragePaths map[string]string

	// versionInFiles is the version that the project's own files set, even if an override replaces it.
	versionInFiles string
	// sources says where the value of each key came from.
	sources map[string]string
}

// Override replaces a value of the file. Source is the flag or environment variable that it came from.
type Override struct{ Value, Source string }

// Options say where to look for the project, and which of its values to override.
type Options struct {
	Dir      string
	Project  Override
	Version  Override
	Registry Override
	Cluster  Override
	// Content, unless it is nil, is read in place of the project's harness.yaml, which need not exist.
	Content []byte
}

// Load reads the settings of the project that options.Dir is in.
func Load(options Options, parsers Parsers) (*Config, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("-C %s: no such directory", options.Dir)
	}
	root, file, err := locate(dir)
	if err != nil {
		return nil, err
	}
	c := newConfig(root)
	switch {
	case options.Content != nil:
		err = c.readContent(cmp.Or(file, filepath.Join(root, FileNames[0])), options.Content, parsers)
	case file != "":
		err = c.readFile(file, parsers)
	}
	if err != nil {
		return nil, err
	}
	c.versionInFiles = c.Version
	err = errors.Join(
		c.override("project", &c.Project, options.Project, ParseProject),
		c.override("version", &c.Version, options.Version, ParseVersion),
		c.override("registry", &c.Registry, options.Registry, ParseRegistry),
		c.overrideCluster(options.Cluster),
	)
	if err != nil {
		return nil, err
	}
	if err := c.setDefaultProjectAndVersion(); err != nil {
		return nil, err
	}
	if err := c.setImageDefaults(); err != nil {
		return nil, err
	}
	return c, nil
}

// WithoutCheckout returns the default settings of a project that has no directory on this machine.
func WithoutCheckout(project string) *Config {
	c := newConfig("")
	c.Project, c.Version = project, defaultVersion
	return c
}

func newConfig(root string) *Config {
	sandboxes := Sandboxes{MinAge: time.Hour, Workspace: WorkspaceNone, Unsaved: UnsavedSave}
	return &Config{Root: root, Sandboxes: sandboxes, Network: Network{Subnet: squid.DefaultSubnet}, sources: map[string]string{}}
}

func (c *Config) override(key string, field *string, override Override, parse func(string) (string, error)) error {
	if override.Source == "" {
		return nil
	}
	parsed, err := parse(override.Value)
	if err != nil {
		return fmt.Errorf("%s: %w", override.Source, err)
	}
	*field, c.sources[key] = parsed, override.Source
	return nil
}

// Setting is the value of one key as it is shown to people, with the place where it came from.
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
