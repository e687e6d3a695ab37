package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/distribution/reference"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Parsers check the values whose syntax belongs to another package. They are passed in because those packages
// import Docker's client or BuildKit, and this package must not. All of them are required.
type Parsers struct {
	CPUs, Memory, PIDs, DiskLimit, ShmSize func(written string) (int64, error)

	User            func(written string) (string, error)
	StorageCategory func(written string) (string, error)
	BuildNetwork    func(written string) (string, error)
	ExtraHost       func(written string) (string, error)
	Port, Cache     func(written string) (string, error)

	// These call resolve for each path in the value.
	Mount        func(written string, resolve func(path string) string) (string, error)
	BuildContext func(name, written string, resolve func(path string) string) (string, error)
	SSH          func(written string, resolve func(path string) string) (id string, paths []string, err error)
}

// commas include those of Chinese, Japanese and Arabic keyboards, which YAML does not read as commas.
const commas = ",，、،"

// parseName reads one name. It refuses "a,b", which YAML reads as a single name that would never match anything.
func parseName(written string) (string, error) {
	name := strings.TrimSpace(written)
	if name == "" {
		return "", errors.New("the value is empty")
	}
	if err := text.CheckName(name); err != nil {
		return "", fmt.Errorf("%q %w", name, err)
	}
	if strings.Contains(name, ",") {
		return "", fmt.Errorf("%q looks like a list: write it as [%s]", name, name)
	}
	if strings.ContainsAny(name, commas) {
		return "", fmt.Errorf("%q looks like a list: separate its items with a plain comma, as in [a, b]", name)
	}
	return name, nil
}

func parseCount(written string) (int, error) {
	count, err := units.ParseCount(written)
	return int(count), err
}

var variableName = lazy.Regexp(`^[A-Za-z_][\w.-]*$`)

// parseVariableName does not quote a value that it refuses, because that value is probably a secret.
func parseVariableName(written string) (string, error) {
	name := strings.TrimSpace(written)
	if !variableName().MatchString(name) {
		return "", errors.New("expected only the name of an environment variable, with no value and no $; " +
			"several names are written [A, B]")
	}
	return name, nil
}

// ParseImage checks an image reference.
func ParseImage(written string) (string, error) {
	image := strings.TrimSpace(written)
	if _, err := reference.ParseAnyReference(image); err != nil {
		return "", fmt.Errorf("%q is not an image: %w", image, err)
	}
	return image, nil
}
