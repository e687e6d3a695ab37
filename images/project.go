// Package images builds a project's version-tagged images through BuildKit,
// and judges which of the images that it built are superseded.
package images

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// Project is a set of images that share a version.
type Project struct {
	Name    string
	Version string
	Images  []Spec
	// CacheDir, if it is set, holds the hashes of the contexts' files, so that a file is read again only when it has been touched.
	CacheDir string
	// Checkouts may be nil. A checkout that is recorded on the engine then keeps the version that it last used.
	Checkouts Checkouts
}

// Spec says how one image is built.
type Spec struct {
	Name string
	// Repository is the image's reference without a tag.
	Repository string
	// Context and Dockerfile are paths on this machine.
	Context    string
	Dockerfile string
	// Embedded is the text of a Dockerfile that needs no context. Such an image is built only when it is named.
	Embedded string
	Target   string
	Args     map[string]string
	Secrets  []Secret
	// SSH lists the ssh agents and keys that RUN --mount=type=ssh may use.
	SSH []SSH
	// Contexts are more build contexts by name, as in docker build --build-context:
	// a directory on this machine, a URL, docker-image://IMAGE or oci-layout://DIRECTORY.
	Contexts map[string]string
	// Network is the network of RUN steps: "host", "none", or else the builder's own.
	Network string
	// ExtraHosts are lines for /etc/hosts in RUN steps, each HOST:ADDRESS.
	ExtraHosts []string
	// Requires lists programs that the image must hold.
	Requires []string
	// Keep is how many older versions stay for a rollback.
	Keep int
}

// Secret is a value that RUN --mount=type=secret reads, from a file or else from a variable.
type Secret struct {
	ID   string
	File string
	Env  string
}

// SSH is an ssh agent for a build. Paths are its socket or its key files. With none, it is the agent at SSH_AUTH_SOCK.
type SSH struct {
	ID    string
	Paths []string
}

// Reference is the image's name at the project's version.
func (p Project) Reference(s Spec) string { return s.Repository + ":" + Tag(p.Version) }

// Find returns the image called name.
func (p Project) Find(name string) (Spec, error) {
	if i := slices.IndexFunc(p.Images, func(s Spec) bool { return s.Name == name }); i >= 0 {
		return p.Images[i], nil
	}
	if len(p.Names()) == 0 {
		return Spec{}, ErrNoImages
	}
	if strings.HasPrefix(name, ".") || strings.Contains(name, "/") {
		return Spec{}, fmt.Errorf("%q is a path, but images go by their names (the project has %s); with no name, all are built", name, strings.Join(p.Names(), ", "))
	}
	return Spec{}, fmt.Errorf("no such image: %q (the project has %s)", name, strings.Join(p.Names(), ", "))
}

// Names lists the project's images, without the embedded ones.
func (p Project) Names() []string {
	var names []string
	for _, s := range p.Images {
		if s.Embedded == "" {
			names = append(names, s.Name)
		}
	}
	return names
}

// ErrNoImages is the error of a project with nothing to build.
var ErrNoImages = errors.New(`the project has no images: add a Dockerfile, or run "docker harness init AGENT"`)

var notInTag = regexp.MustCompile(`^[.-]|[^\w.-]`)

// Tag is a version with an underscore for each character that a tag cannot hold.
func Tag(version string) string { return notInTag.ReplaceAllString(version, "_") }

// familiar writes a reference as the engine lists it, so that docker.io/library/x equals x.
func familiar(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref
	}
	return reference.FamiliarString(named)
}

// SplitReference separates the repository from the tag or digest. A colon before a slash belongs to a port.
func SplitReference(ref string) (repository, tag string) {
	if repository, digest, ok := strings.Cut(ref, "@"); ok {
		return repository, digest
	}
	if i := strings.LastIndexByte(ref, ':'); i > strings.LastIndexByte(ref, '/') {
		return ref[:i], ref[i+1:]
	}
	return ref, ""
}

func shortID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}
