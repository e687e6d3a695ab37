package images

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// Paths is empty if the build took the whole context.
	Paths  []string `json:"paths,omitempty"`
	Digest string   `json:"digest"`
}

// parent is an image that a build started from or copied from.
type parent struct {
	Reference string `json:"reference"`
	// ID is the image that had this reference on the engine. It is empty if the engine had no such image.
	ID string `json:"id,omitempty"`
	// Digest is what BuildKit resolved the reference to. An image on the classic store has none.
	Digest string `json:"digest,omitempty"`
}

// selection says where on this machine the files are that a build took from a context.
func (t *target) selection(files copiedFiles) contextfiles.Selection {
	dir := cmp.Or(t.directories()[files.Context], t.layouts()[files.Context])
	s := contextfiles.Selection{Dir: dir, Paths: files.Paths}
	if files.Context == mainContext {
		s.IgnoreFile = t.Dockerfile + ignoreSuffix
	}
	return s
}

// readSources finds the files and images that a build reads. It looks at the build's steps and not at the Dockerfile,
// so the frontend has already dealt with variables, unused stages and ONBUILD.
//
// It runs before BuildKit fetches the files. If a file changes in between, the image
// wrongly looks stale, which is safer than wrongly looking up to date.
func (b *builder) readSources(
	ctx context.Context, t *target, result *gateway.Result, session string,
) (*sources, error) {
	steps, err := sourceSteps(ctx, result)
	if err != nil {
		return nil, err
	}
	paths, digests := map[string][]string{}, map[string]string{}
	for _, step := range steps {
		scheme, name, _ := strings.Cut(step.Identifier, "://")
		switch {
		case scheme == "docker-image":
			tagged, digest, _ := strings.Cut(name, "@")
			if tagOf(tagged) != "" && !t.pins(digest) {
				digests[familiar(tagged)] = digest
			}
		// On a remote builder the result includes the siblings' steps. Those have other session IDs.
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

// pins reports whether the Dockerfile or a named context asks for an image by this digest.
// Such a parent cannot change, even if its tag moves to another image.
func (t *target) pins(digest string) bool {
	images := slices.AppendSeq(t.file.Images(), maps.Values(t.Contexts))
	return digest != "" && slices.ContainsFunc(images, func(image string) bool {
		return pinnedDigest(strings.TrimPrefix(image, "docker-image://")) == digest
	})
}

func (b *builder) readParents(ctx context.Context, digests map[string]string) ([]parent, error) {
	var parents []parent
	for _, ref := range slices.Sorted(maps.Keys(digests)) {
		p := parent{Reference: ref, Digest: digests[ref]}
		if !b.remote() || !b.options.Push {
			details, err := engine.InspectImage(ctx, b.api, ref)
			if engine.IgnoreNotFound(err) != nil {
				return nil, fmt.Errorf("inspecting %s: %w", ref, err)
			}
			p.ID = details.ID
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
		// If an unreadable file matters, BuildKit reports it. Without a digest, the image never counts as up to date.
		if listing, err := cache.List(ctx, t.selection(files)); err == nil {
			files.Digest, t.listings[name] = listing.Digest(), listing
		}
		all = append(all, files)
	}
	return all
}

// rememberFiles caches this build's listings, so that a later check can say exactly which files have changed.
func (b *builder) rememberFiles(t *target) {
	for _, files := range t.sources.Files {
		if listing, read := t.listings[files.Context]; read {
			contextfiles.Cache(b.project.CacheDir).Remember(t.selection(files), listing)
		}
	}
}
