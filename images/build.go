package images

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/moby/client"
)

// BuildOptions are the settings of a build.
type BuildOptions struct {
	// Names are the images to build. Their siblings are built too. If it is empty, all images are built.
	Names   []string
	Pull    bool
	NoCache bool
	// Args, SSH, Contexts, Network and ExtraHosts are added to each image's own, and override those of the same name.
	Args       map[string]string
	SSH        []SSH
	Contexts   map[string]string
	Network    string
	ExtraHosts []string
	// ProxyArgs are build arguments such as HTTP_PROXY. Unlike Args, changing them does not make an image stale.
	ProxyArgs map[string]string
	// Tags are extra tags for every image. If Names has only one image, they may also be full references for it.
	Tags []string
	// Labels are added to every image.
	Labels    map[string]string
	Platforms []string
	CacheFrom []buildkit.CacheOptionsEntry
	CacheTo   []buildkit.CacheOptionsEntry
	// SBOM and Provenance ask for those attestations. Each is "true", or options as in docker build, such as "mode=max".
	SBOM       string
	Provenance string
	// Push sends each image to its registry, unless it lacks a program that it requires.
	Push bool
	// RegistryAuth returns the encoded credentials with which the engine pushes a reference.
	RegistryAuth func(reference string) (string, error)
	// Builder is used instead of the engine's own BuildKit. Without Push, the images are then loaded into the engine.
	Builder *buildkit.Client
	// HoldFor is how long the version is reserved after the build, so that other builds do not remove it.
	// It is reserved only if Job is set, or if another version was being built at the same time.
	HoldFor time.Duration
	// Job identifies the CI job that this build is a step of.
	Job string

	// Session provides what BuildKit may ask the client for, such as registry credentials.
	Session []session.Attachable
	// Progress receives BuildKit's progress, if it is not nil. Build does not close it.
	Progress chan<- *buildkit.SolveStatus
}

// Built is one reference of an image that was built.
type Built struct {
	Name      string
	Reference string
	ID        string
	// Digest is the digest of the image's manifest. It is empty if the image has no manifest.
	Digest string
}

// ErrNotStarted wraps an error that was found before anything was built.
var ErrNotStarted = errors.New("cannot build")

// BuildError contains the error of each image that was not built, by the image's name.
type BuildError map[string]error

func (e BuildError) Error() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		lines = append(lines, fmt.Sprintf("image %s: %v", name, e[name]))
	}
	return strings.Join(lines, "\n")
}

// Build builds independent images in parallel, and each after its siblings. It removes nothing.
// One failure does not stop the other builds. Build then returns the images that were built, and a BuildError.
func Build(ctx context.Context, api client.APIClient, project Project, options BuildOptions) ([]Built, error) {
	b, err := newBuilder(ctx, api, project, options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	if !b.remote() {
		defer b.buildkit.Close()
	}
	endClaim, err := b.claim(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	built, err := b.buildAll(ctx)
	return built, errors.Join(err, endClaim(len(built) > 0))
}
