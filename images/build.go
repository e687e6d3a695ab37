package images

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
)

// BuildOptions tune a build.
type BuildOptions struct {
	// Names are the images to build, after the siblings that they build on. None means all.
	Names   []string
	Pull    bool
	NoCache bool
	// Args override each image's own.
	Args map[string]string
	// ProxyArgs are proxy variables, which are no part of what an image is built from.
	ProxyArgs map[string]string
	// Session holds what BuildKit may ask the client for, such as registry credentials.
	Session []session.Attachable
	// Progress receives BuildKit's progress, if it is not nil. Build does not close it.
	Progress chan<- *buildkit.SolveStatus
}

// Built is an image that was built.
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
	defer b.buildkit.Close()

	builds := map[*target]func() (Built, error){}
	for _, t := range b.targets {
		builds[t] = sync.OnceValues(func() (Built, error) {
			for _, sibling := range t.siblings {
				if _, err := builds[sibling](); err != nil {
					return Built{}, fmt.Errorf("not built, because %s failed", sibling.Name)
				}
			}
			return b.build(ctx, t)
		})
	}
	for _, build := range builds {
		go func() { _, _ = build() }()
	}
	var built []Built
	failures := BuildError{}
	for _, t := range b.targets {
		if image, err := builds[t](); err != nil {
			failures[t.Name] = err
		} else {
			built = append(built, image)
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
	g := graph{project: project, args: options.Args}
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
	if _, err := engine.Call(ctx, api.Ping, client.PingOptions{}); err != nil {
		return nil, err
	}
	b.buildkit, err = engine.BuildKit(ctx, api)
	return b, err
}

func (b *builder) build(ctx context.Context, t *target) (_ Built, err error) {
	held, err := placeHold(ctx, b.api, t.reference)
	if err != nil {
		return Built{}, err
	}
	defer func() { err = errors.Join(err, held.release(ctx, b.api)) }()
	if err := b.solve(ctx, t); err != nil {
		return Built{}, err
	}
	image, err := engine.InspectImage(ctx, b.api, t.reference)
	if err != nil {
		return Built{}, fmt.Errorf("inspecting what was built: %w", err)
	}
	built := Built{Name: t.Name, Reference: b.project.Reference(t.Spec), ID: image.ID}
	if image.Descriptor != nil {
		built.Digest = image.Descriptor.Digest.String()
		return built, nil
	}
	// Engine 20.10's BuildKit tags without recording when, and unranked versions are judged by that time.
	if _, err := engine.Call(ctx, b.api.ImageTag, client.ImageTagOptions{Source: image.ID, Target: t.reference}); err != nil {
		return Built{}, fmt.Errorf("tagging what was built: %w", err)
	}
	return built, nil
}
