package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

const (
	maxProjectLength = 128
	// maxVersionLength is the length of the longest tag. Each character of a version becomes one character of its tag.
	maxVersionLength = 128
	defaultVersion   = "dev"
)

var (
	notAllowedInProject = lazy.Regexp(`[^a-z0-9_-]`)
	versionWithComma    = lazy.Regexp(`^v?[\d.]+,\d`)
)

// toProjectName turns any name into a valid project name, as Compose does. The result may be empty.
func toProjectName(name string) string {
	return strings.TrimLeft(notAllowedInProject().ReplaceAllString(strings.ToLower(name), ""), "_-")
}

// ParseProject checks a project's name. It does not correct the name, because other programs
// may write the uncorrected name into labels, and their sandboxes would then belong to another project.
func ParseProject(written string) (string, error) {
	const invalid = "%q cannot be a project's name: use lower-case letters, digits, - and _"
	name := strings.TrimSpace(written)
	corrected := toProjectName(name)
	switch {
	case name == "":
		return "", errors.New("the project's name is empty")
	case len(name) > maxProjectLength:
		return "", fmt.Errorf("the project's name is longer than %d characters", maxProjectLength)
	case corrected == "":
		return "", fmt.Errorf(invalid, name)
	case corrected != name:
		return "", fmt.Errorf(invalid+", as in %q", name, corrected)
	}
	return name, nil
}

// ParseVersion checks that a version can be turned into an image's tag, and refuses common typing mistakes.
func ParseVersion(written string) (string, error) {
	version := strings.TrimSpace(written)
	switch {
	case version == "":
		return "", errors.New("the version is empty")
	case utf8.RuneCountInString(version) > maxVersionLength:
		return "", fmt.Errorf("the version is longer than a tag can be (%d characters)", maxVersionLength)
	case strings.ContainsAny(version, "“”‘’"):
		return "", fmt.Errorf("the version %s has typographic quotes: use plain ones, or none", version)
	case versionWithComma().MatchString(version):
		return "", fmt.Errorf("the version %q has a comma: write it with a point", version)
	case strings.ContainsFunc(version, text.Unsafe):
		return "", fmt.Errorf("the version %q has a control character", version)
	}
	if err := text.CheckVisible(version); err != nil {
		return "", fmt.Errorf("the version %q %w", version, err)
	}
	return version, nil
}

func (c *Config) setDefaultProjectAndVersion() error {
	if c.Project == "" || c.Version == "" {
		if err := c.readRazzouFile(); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(c.Root, razzouFile), err)
		}
	}
	c.Version = cmp.Or(c.Version, defaultVersion)
	if c.Project != "" {
		return nil
	}
	name, source := filepath.Base(c.Root), "the directory's name"
	if repository, inGit := gitRepositoryName(c.Root); inGit {
		name, source = repository, "the git repository's name"
	}
	c.Project, c.sources["project"] = toProjectName(name), source
	if c.Project == "" {
		return fmt.Errorf("the directory's name, %q, cannot be turned into a project's name: "+
			"set project in harness.yaml, or use --project", name)
	}
	return nil
}

// NameOfDirectory is the name of a project that has no other source for one than its directory.
func NameOfDirectory(dir string) string { return toProjectName(filepath.Base(dir)) }
