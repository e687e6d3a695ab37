package images

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"
	gateway "github.com/moby/buildkit/frontend/gateway/client"
	"github.com/moby/buildkit/solver/pb"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/build/contextfiles"
)

// sources are the files and images that went into a build, as its stamp records them.
type sources struct {
	Files   []copiedFiles `json:"files,omitempty"`
	Parents []parent      `json:"parents,omitempty"`
}

// copiedFiles are what a build took from one of its contexts.
type copiedFiles struct {
	Context string `json:"context"`
	// Paths is empty if it took the whole context.
	Paths  []string `json:"paths,omitempty"`
	Digest string   `json:"digest"`
}

// parent is an image that a build started from or copied from.
type parent struct {
	Reference string `json:"reference"`
	// ID is what the reference named on the engine. It is empty if the engine had no such image.
	ID string `json:"id,omitempty"`
	// Digest is what BuildKit resolved the reference to. An image on the classic store has none.
	Digest string `json:"digest,omitempty"`
}

// selection says where on this machine the files are that a build took from a context.
func (t *target) selection(files copiedFiles) contextfiles.Selection {
	s := contextfiles.Selection{Dir: cmp.Or(t.directories()[files.Context], t.layouts()[files.Context]), Paths: files.Paths}
	if files.Context == mainContext {
		s.IgnoreFile = t.Dockerfile + ignoreSuffix
	}
	return s
}

// readSources asks the build's own steps what they read. So it follows whatever the Dockerfile's frontend
// does with variables, unused stages and ONBUILD. It runs before BuildKit fetches the files: one that
// changes in between makes the image look stale, and never fresh.
func (b *builder) readSources(ctx context.Context, t *target, result *gateway.Result, session string) (*sources, error) {
	steps, err := sourceSteps(ctx, result)
	if err != nil {
		return nil, err
	}
	paths, digests := map[string][]string{}, map[string]string{}
	for _, step := range steps {
		switch scheme, name, _ := strings.Cut(step.Identifier, "://"); {
		case scheme == "docker-image":
			tagged, digest, _ := strings.Cut(name, "@")
			if _, tag := SplitReference(tagged); tag != "" && !t.pins(digest) {
				digests[familiar(tagged)] = digest
			}
		// On a remote builder, the steps of siblings are there too, with sessions of their own.
		case scheme == "local" && step.Attrs[pb.AttrLocalSessionID] == session && t.directories()[name] != "":
			followed := []string{"."}
			if encoded := step.Attrs[pb.AttrFollowPaths]; encoded != "" {
				if err := json.Unmarshal([]byte(encoded), &followed); err != nil {
					return nil, err
				}
			}
			paths[name] = append(paths[name], followed...)
		}
	}
	for name := range t.layouts() {
		paths[name] = []string{ocispec.ImageIndexFile}
	}
	if b.remote() {
		for _, sibling := range t.siblings {
			digests[sibling.reference] = ""
		}
	}
	parents, err := b.readParents(ctx, digests)
	return &sources{Files: b.readFiles(ctx, t, paths), Parents: parents}, err
}

func sourceSteps(ctx context.Context, result *gateway.Result) ([]*pb.SourceOp, error) {
	var steps []*pb.SourceOp
	err := result.EachRef(func(files gateway.Reference) error {
		state, err := files.ToState()
		if err != nil {
			return err
		}
		definition, err := state.Marshal(ctx)
		if err != nil {
			return err
		}
		for _, encoded := range definition.Def {
			var step pb.Op
			if err := step.Unmarshal(encoded); err != nil {
				return err
			}
			if source := step.GetSource(); source != nil {
				steps = append(steps, source)
			}
		}
		return nil
	})
	return steps, err
}

// pins reports whether the image's own settings name a digest. Then it does not matter where a tag moves.
func (t *target) pins(digest string) bool {
	return slices.ContainsFunc(slices.AppendSeq(t.file.Images(), maps.Values(t.Contexts)), func(image string) bool {
		named, _ := reference.ParseNormalizedNamed(strings.TrimPrefix(image, "docker-image://"))
		pinned, isPinned := named.(reference.Digested)
		return isPinned && pinned.Digest().String() == digest
	})
}

func (b *builder) readParents(ctx context.Context, digests map[string]string) ([]parent, error) {
	var parents []parent
	for _, ref := range slices.Sorted(maps.Keys(digests)) {
		p := parent{Reference: ref, Digest: digests[ref]}
		if !b.remote() || !b.options.Push {
			details, err := engine.InspectImage(ctx, b.api, ref)
			if p.ID, err = details.ID, engine.IgnoreNotFound(err); err != nil {
				return nil, fmt.Errorf("inspecting %s: %w", ref, err)
			}
		}
		parents = append(parents, p)
	}
	return parents, nil
}

func (b *builder) readFiles(ctx context.Context, t *target, paths map[string][]string) []copiedFiles {
	var all []copiedFiles
	cache := contextfiles.Cache(b.project.CacheDir)
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		files := copiedFiles{Context: name}
		if !slices.Contains(paths[name], ".") {
			files.Paths = slices.Compact(slices.Sorted(slices.Values(paths[name])))
		}
		// BuildKit says whether a file that cannot be read matters. Without a digest, the image never counts as fresh.
		if listing, err := cache.List(ctx, t.selection(files)); err == nil {
			files.Digest, t.listings[name] = listing.Digest(), listing
		}
		all = append(all, files)
	}
	return all
}

// rememberFiles lets a later check name the very files that have changed since this build.
func (b *builder) rememberFiles(t *target) {
	for _, files := range t.sources.Files {
		if listing, read := t.listings[files.Context]; read {
			contextfiles.Cache(b.project.CacheDir).Remember(t.selection(files), listing)
		}
	}
}
