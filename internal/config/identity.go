package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

const (
	maxProjectLength = 128
	maxTagLength     = 128
	defaultVersion   = "dev"
)

var (
	notInProject = regexp.MustCompile(`[^a-z0-9_-]`)
	commaVersion = regexp.MustCompile(`^v?[\d.]+,\d`)
)

// normalise makes a project's name out of any other, as Compose does.
func normalise(name string) string {
	return strings.TrimLeft(notInProject.ReplaceAllString(strings.ToLower(name), ""), "_-")
}

// ParseProject refuses a name that is not normalised. Mending it in silence
// would leave labels that are written elsewhere naming another project.
func ParseProject(name string) (string, error) {
	name = strings.TrimSpace(name)
	switch normal := normalise(name); {
	case name == "":
		return "", errors.New("the project's name is empty")
	case len(name) > maxProjectLength:
		return "", fmt.Errorf("the project's name is longer than %d characters", maxProjectLength)
	case normal == "":
		return "", fmt.Errorf("%q cannot be a project's name: use lower-case letters, digits, - and _", name)
	case normal != name:
		return "", fmt.Errorf("%q cannot be a project's name: use lower-case letters, digits, - and _, as in %q", name, normal)
	}
	return name, nil
}

// ParseVersion refuses a version that no tag can stand for.
func ParseVersion(version string) (string, error) {
	version = strings.TrimSpace(version)
	switch {
	case version == "":
		return "", errors.New("the version is empty")
	case utf8.RuneCountInString(version) > maxTagLength:
		return "", fmt.Errorf("the version is longer than a tag can be (%d characters)", maxTagLength)
	case strings.ContainsAny(version, "“”‘’"):
		return "", fmt.Errorf("the version %s has typographic quotes: use plain ones, or none", version)
	case commaVersion.MatchString(version):
		return "", fmt.Errorf("the version %q has a comma: write it with a point", version)
	case strings.ContainsFunc(version, text.Unsafe):
		return "", fmt.Errorf("the version %q holds a control character", version)
	}
	return version, nil
}

func (c *Config) defaultIdentity() error {
	if c.Project == "" || c.Version == "" {
		if err := c.readRazzou(); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(c.Root, razzouConfig), err)
		}
	}
	if c.Version == "" {
		c.Version = defaultVersion
	}
	if c.Project != "" {
		return nil
	}
	name, inGit := repositoryName(c.Root)
	c.sources["project"] = "the git repository's name"
	if !inGit {
		name, c.sources["project"] = filepath.Base(c.Root), "the directory's name"
	}
	if c.Project = normalise(name); c.Project == "" {
		return fmt.Errorf("the directory's name, %q, gives no project name: set project in harness.yaml, or use --project", name)
	}
	return nil
}
