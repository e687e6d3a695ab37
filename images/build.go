package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/build/connect"
)

// BuildOptions tune a build.
type BuildOptions struct {
	// Names are the images to build, after the siblings that they build on. None means all.
	Names   []string
	Pull    bool
	NoCache bool
	// Args, SSH, Contexts, Network and ExtraHosts are added to each image's own, and override those of the same name.
	Args       map[string]string
	SSH        []SSH
	Contexts   map[string]string
	Network    string
	ExtraHosts []string
	// ProxyArgs are proxy variables, which are no part of what an image is built from.
	ProxyArgs map[string]string
	// Tags are more tags for every image, or whole references for the one that is named.
	Tags []string
	// Labels are added to every image.
	Labels    map[string]string
	Platforms []string
	CacheFrom []buildkit.CacheOptionsEntry
	CacheTo   []buildkit.CacheOptionsEntry
	// SBOM and Provenance attach those attestations. Each is "true", or options as in docker build, such as "mode=max".
	SBOM       string
	Provenance string
	// Push sends each image to its registry, unless it lacks a program that it requires.
	Push bool
	// RegistryAuth returns the encoded credentials with which the engine pushes a reference.
	RegistryAuth func(reference string) (string, error)
	// Builder builds in place of the engine's own BuildKit. Without Push, the images are loaded into the engine.
	Builder *buildkit.Client
	// HoldFor is how long other builds spare this version afterwards, if it was built beside them or by a Job.
	HoldFor time.Duration
	// Job names the CI job that this build is a step of.
	Job string

	// Session holds what BuildKit may ask the client for, such as registry credentials.
	Session []session.Attachable
	// Progress receives BuildKit's progress, if it is not nil. Build does not close it.
	Progress chan<- *buildkit.SolveStatus
}

// Built is one reference of an image that was built.
type Built struct {
	Name      string
	Reference string
	ID        string
	// Digest is the manifest's, where the image has one.
	Digest string
}

// ErrNotStarted wraps an error that was found before anything was built.
var ErrNotStarted = errors.New("cannot build")

// BuildError holds the failure of each image that was not built, by name.
type BuildError map[string]error

func (e BuildError) Error() string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(e)) {
		lines = append(lines, fmt.Sprintf("image %s: %v", name, e[name]))
	}
	return strings.Join(lines, "\n")
}

// Build builds independent images in parallel, and each after its siblings. It removes nothing.
// One failure does not stop the others: it returns those that were built, and a BuildError.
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

func (b *builder) buildAll(ctx context.Context) ([]Built, error) {
	builds := map[*target]func() ([]Built, error){}
	for _, t := range b.targets {
		builds[t] = sync.OnceValues(func() ([]Built, error) {
			for _, sibling := range t.siblings {
				if _, err := builds[sibling](); err != nil {
					return nil, fmt.Errorf("not built, because %s failed", sibling.Name)
				}
			}
			rows, err := b.build(ctx, t)
			if err == nil {
				b.rememberFiles(t)
			}
			return rows, err
		})
	}
	for _, build := range builds {
		go func() { _, _ = build() }()
	}
	var built []Built
	failures := BuildError{}
	for _, t := range b.targets {
		if rows, err := builds[t](); err != nil {
			failures[t.Name] = err
		} else {
			built = append(built, rows...)
		}
	}
	if len(failures) > 0 {
		return built, failures
	}
	return built, nil
}

type builder struct {
	api      client.APIClient
	buildkit *buildkit.Client
	project  Project
	options  BuildOptions
	targets  []*target
	inputs   map[*target]inputs
}

func newBuilder(ctx context.Context, api client.APIClient, project Project, options BuildOptions) (*builder, error) {
	names := options.Names
	if len(names) == 0 {
		names = project.Names()
	}
	if len(names) == 0 {
		return nil, ErrNoImages
	}
	g := graph{project: project, overrides: options}
	for _, name := range names {
		if _, err := g.add(name); err != nil {
			return nil, err
		}
	}
	b := &builder{api: api, project: project, options: options, targets: g.ordered, inputs: map[*target]inputs{}}
	var err error
	for _, t := range b.targets {
		if b.inputs[t], err = openInputs(t.Spec); err != nil {
			return nil, fmt.Errorf("image %s: %w", t.Name, err)
		}
	}
	if err := cmp.Or(b.addTags(names), b.checkEngine(ctx)); err != nil {
		return nil, err
	}
	if b.buildkit = options.Builder; !b.remote() {
		b.buildkit, err = connect.Engine(ctx, api)
	}
	return b, err
}
