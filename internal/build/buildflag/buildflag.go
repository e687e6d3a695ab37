// Package buildflag parses the values of the flags that "images build" shares with "docker build".
// harness.yaml uses the same parsers, so a flag and its key mean the same.
package buildflag

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/docker/cli/opts"
	"github.com/moby/buildkit/frontend/attestations"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// LayoutScheme is the prefix of a named context that is an OCI layout on this machine.
const LayoutScheme = "oci-layout://"

// IsDirectory reports whether a named context is a directory, and not an image or a URL.
func IsDirectory(source string) bool {
	return !strings.Contains(source, "://") && !strings.HasPrefix(source, "git@")
}

// Context checks a named context and returns its source. If the source contains a path, resolve is applied to that.
func Context(name, source string, resolve func(path string) string) (string, error) {
	if _, err := reference.ParseNormalizedNamed(name); err != nil {
		return "", fmt.Errorf("%q cannot name a context: use lower-case letters and digits, as in an image name", name)
	}
	source = strings.TrimSpace(source)
	scheme, rest, _ := strings.Cut(source, "://")
	switch {
	case source == "":
		return "", fmt.Errorf("the context %s needs a directory, a URL or docker-image://IMAGE", name)
	case IsDirectory(source):
		return resolve(source), nil
	case strings.HasPrefix(source, LayoutScheme):
		return LayoutScheme + resolve(rest), nil
	case rest != "" && !slices.Contains([]string{"docker-image", "http", "https", "git", "ssh"}, scheme):
		return "", fmt.Errorf("a context cannot start with %s://; use a directory, a URL, docker-image:// or %s",
			scheme, LayoutScheme)
	}
	return source, nil
}

// SSH parses the value of --ssh: ID for the running ssh agent, or ID=PATH[,PATH] for a socket or for key files.
func SSH(written string, resolve func(path string) string) (id string, paths []string, err error) {
	id, list, hasPaths := strings.Cut(written, "=")
	id = strings.TrimSpace(id)
	if id == "" || strings.ContainsAny(id, `/\, `) {
		return "", nil, errors.New(`ssh must be "default" for your ssh agent, or "ID=PATH" for a key or a socket`)
	}
	if err := text.CheckName(id); err != nil {
		return "", nil, fmt.Errorf("the ssh ID %w", err)
	}
	if !hasPaths {
		return id, nil, nil
	}
	for path := range strings.SplitSeq(list, ",") {
		path = strings.TrimSpace(path)
		if path == "" {
			return "", nil, fmt.Errorf("ssh %s has an empty path", id)
		}
		paths = append(paths, resolve(path))
	}
	return id, paths, nil
}

// Network parses the value of --network, which is the network of a build's RUN steps.
func Network(written string) (string, error) {
	network := strings.ToLower(strings.TrimSpace(written))
	if !slices.Contains([]string{"default", "host", "none"}, network) {
		return "", fmt.Errorf("%q is not one of default, host, none", written)
	}
	return network, nil
}

// ExtraHost parses the value of --add-host, HOST:ADDRESS or HOST=ADDRESS, and returns it as HOST:ADDRESS.
func ExtraHost(written string) (string, error) {
	if err := text.CheckName(strings.TrimSpace(written)); err != nil {
		return "", fmt.Errorf("%q %w", written, err)
	}
	entry, err := opts.ValidateExtraHost(strings.TrimSpace(written))
	if err != nil || strings.ContainsAny(entry, ", \t\n\"") {
		return "", fmt.Errorf("%q is not HOST:ADDRESS, where ADDRESS is an IP address or host-gateway", written)
	}
	return entry, nil
}

// Attestation parses the value of --sbom or --provenance. It returns "true", the options, or "" for "false".
func Attestation(written string) (string, error) {
	if on, err := strconv.ParseBool(written); err == nil {
		if on {
			return "true", nil
		}
		return "", nil
	}
	_, err := attestations.Parse(map[string]string{"attest:" + attestations.KeyTypeProvenance: written})
	if err != nil || !strings.Contains(written, "=") {
		return "", fmt.Errorf("%q is not true, false, or options such as mode=max or generator=IMAGE", written)
	}
	return written, nil
}
