package config

import (
	"encoding/json"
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

func (c *Config) readRazzou() error {
	path := filepath.Join(c.Root, razzouConfig)
	if !exists(path) {
		return nil
	}
	content, err := readText(path)
	if err != nil {
		return err
	}
	var file struct {
		Project struct {
			Name string `json:"name"`
		} `json:"project"`
		Version jsonText `json:"harnessVersion"`
	}
	if err := json.Unmarshal(content, &file); err != nil {
		return err
	}
	if name := normalise(file.Project.Name); c.Project == "" && name != "" {
		c.Project, c.sources["project"] = name, razzouConfig
	}
	if c.Version == "" && file.Version != "" {
		return c.override("version", &c.Version, Override{Value: string(file.Version), Source: razzouConfig}, ParseVersion)
	}
	return nil
}

// jsonText is a string, or a number as it is written: 1.10 is not 1.1.
type jsonText string

func (t *jsonText) UnmarshalJSON(raw []byte) error {
	if raw[0] >= '0' && raw[0] <= '9' {
		*t = jsonText(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(t))
}

// NameOfDirectory is the name of a project that has no other source for one than its directory.
func NameOfDirectory(dir string) string { return normalise(filepath.Base(dir)) }
