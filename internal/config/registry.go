package config

import (
	"errors"
	"strings"

	"github.com/distribution/reference"
)

// ParseRegistry reads the prefix of the default repositories, such as ghcr.io/acme/shop. It changes the prefix
// to lower case, because the name of a repository on GitHub may have capitals and an image's name may not.
func ParseRegistry(written string) (string, error) {
	prefix := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(written), "/"))
	named, err := reference.ParseNormalizedNamed(prefix + "/image")
	if err != nil || !reference.IsNameOnly(named) {
		// The value is not quoted, because it may be a URL that contains a password.
		return "", errors.New("write the registry as HOST or HOST/PATH, such as ghcr.io/acme, with no scheme, login or tag")
	}
	return prefix, nil
}

// DefaultRepository is the repository of an image that does not set its own.
func (c *Config) DefaultRepository(image string) string {
	// A project's name may end in a separator, but a repository may not have two separators in a row.
	name := strings.TrimRight(c.Project, "_-") + "-" + image
	if c.Registry == "" {
		return name
	}
	return c.Registry + "/" + name
}
