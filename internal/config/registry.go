package config

import (
	"errors"
	"strings"

	"github.com/distribution/reference"
)

// ParseRegistry reads what goes before the default repositories, such as ghcr.io/acme/shop.
// It lowers the case, because a repository on GitHub may have capitals and an image's name may not.
func ParseRegistry(written string) (string, error) {
	prefix := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(written), "/"))
	if named, err := reference.ParseNormalizedNamed(prefix + "/image"); err != nil || !reference.IsNameOnly(named) {
		// The value is not quoted, since a URL may hold a password.
		return "", errors.New("write the registry as HOST or HOST/PATH, such as ghcr.io/acme, with no scheme, login or tag")
	}
	return prefix, nil
}

// DefaultRepository is the repository of an image that does not set one.
func (c *Config) DefaultRepository(image string) string {
	// A project's name may end in a separator, and a repository may not hold two in a row.
	name := strings.TrimRight(c.Project, "_-") + "-" + image
	if c.Registry == "" {
		return name
	}
	return c.Registry + "/" + name
}
