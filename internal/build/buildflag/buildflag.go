// Package buildflag reads the values that "docker build" takes as flags, so that a flag and its key in harness.yaml mean the same.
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
)

// LayoutScheme starts a named context that is an OCI layout on this machine.
const LayoutScheme = "oci-layout://"

// IsDirectory reports whether a named context is a directory, and not an image or a URL.
func IsDirectory(source string) bool {
	return !strings.Contains(source, "://") && !strings.HasPrefix(source, "git@")
}

// Context checks a named context, and returns its source with any path resolved.
func Context(name, source string, resolve func(path string) string) (string, error) {
	if _, err := reference.ParseNormalizedNamed(name); err != nil {
		return "", fmt.Errorf("%q cannot name a context: use lower-case letters and digits, as in an image's name", name)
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
		return "", fmt.Errorf("a context cannot start with %s://; use a directory, a URL, docker-image:// or %s", scheme, LayoutScheme)
	}
	return source, nil
}

// SSH reads ID, which stands for the running ssh agent, or ID=PATH[,PATH] for a socket or for key files.
func SSH(written string, resolve func(path string) string) (id string, paths []string, err error) {
	id, list, hasPaths := strings.Cut(written, "=")
	if id = strings.TrimSpace(id); id == "" || strings.ContainsAny(id, `/\, `) {
		return "", nil, errors.New(`ssh is written "default" for your ssh agent, or "ID=PATH" for a key or a socket`)
	}
	if !hasPaths {
		return id, nil, nil
	}
	for path := range strings.SplitSeq(list, ",") {
		if path = strings.TrimSpace(path); path == "" {
			return "", nil, fmt.Errorf("ssh %s has an empty path", id)
		}
		paths = append(paths, resolve(path))
	}
	return id, paths, nil
}

// Network reads the network of a build's RUN steps.
func Network(written string) (string, error) {
	network := strings.ToLower(strings.TrimSpace(written))
	if !slices.Contains([]string{"default", "host", "none"}, network) {
		return "", fmt.Errorf("%q is not one of default, host, none", written)
	}
	return network, nil
}

// ExtraHost reads HOST:ADDRESS or HOST=ADDRESS, and returns the first form.
func ExtraHost(written string) (string, error) {
	entry, err := opts.ValidateExtraHost(strings.TrimSpace(written))
	if err != nil || strings.ContainsAny(entry, ", \t\n\"") {
		return "", fmt.Errorf("%q is not HOST:ADDRESS, where ADDRESS is an IP address or host-gateway", written)
	}
	return entry, nil
}

// Attestation reads the value of --sbom or --provenance. It returns "true", the options, or nothing for "false".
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
