package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

func (b *builder) remote() bool { return b.options.Builder != nil }

// build returns a row for each of an image's references.
func (b *builder) build(ctx context.Context, t *target) ([]Built, error) {
	names := map[string]string{"name": strings.Join(t.tags, ",")}
	if b.remote() && b.options.Push {
		names["push"] = "true"
		response, err := b.solve(ctx, t, buildkit.ExportEntry{Type: buildkit.ExporterImage, Attrs: names}, b.options.NoCache)
		if err != nil {
			return nil, err
		}
		pushed := response.ExporterResponse[exptypes.ExporterImageDigestKey]
		return b.rows(t, cmp.Or(response.ExporterResponse[exptypes.ExporterImageConfigDigestKey], pushed), pushed), nil
	}
	rows, err := b.intoEngine(ctx, t, names)
	for i := 0; i < len(rows) && err == nil && b.options.Push; i++ {
		rows[i].Digest, err = b.push(ctx, rows[i].Reference)
	}
	return rows, err
}

func (b *builder) rows(t *target, id, digest string) []Built {
	rows := make([]Built, len(t.tags))
	for i, tag := range t.tags {
		rows[i] = Built{Name: t.Name, Reference: tag, ID: id, Digest: digest}
	}
	rows[0].Reference = b.project.Reference(t.Spec)
	return rows
}

func (b *builder) intoEngine(ctx context.Context, t *target, names map[string]string) (_ []Built, err error) {
	for _, tag := range t.tags {
		held, holdErr := placeHold(ctx, b.api, tag)
		if holdErr != nil {
			return nil, holdErr
		}
		defer func() { err = errors.Join(err, held.release(ctx, b.api)) }()
	}
	if err := b.export(ctx, t, names); err != nil {
		return nil, err
	}
	image, err := engine.InspectImage(ctx, b.api, t.reference)
	if err != nil {
		return nil, fmt.Errorf("inspecting what was built: %w", err)
	}
	if image.Descriptor != nil {
		return b.rows(t, image.ID, image.Descriptor.Digest.String()), nil
	}
	// Neither a load nor Engine 20.10's BuildKit records when it tags, and unranked versions are judged by that time.
	if _, err := engine.Call(ctx, b.api.ImageTag, client.ImageTagOptions{Source: image.ID, Target: t.reference}); err != nil {
		return nil, fmt.Errorf("tagging what was built: %w", err)
	}
	return b.rows(t, image.ID, ""), nil
}

// export builds an image into the engine. When two builds make the same new tag at once, the containerd
// store fails one of them with "already exists". Another try finds every step in the cache, and replaces the tag.
func (b *builder) export(ctx context.Context, t *target, names map[string]string) (err error) {
	const tries = 5
	for try := range tries {
		noCache := b.options.NoCache && try == 0
		if b.remote() {
			err = b.load(ctx, t, names, noCache)
		} else {
			_, err = b.solve(ctx, t, buildkit.ExportEntry{Type: "moby", Attrs: names}, noCache)
		}
		if err == nil || !tagRace.MatchString(err.Error()) {
			break
		}
	}
	return err
}

var tagRace = regexp.MustCompile(`image "[^"]+": already exists$`)

// load streams an image from a remote builder into the engine.
func (b *builder) load(ctx context.Context, t *target, names map[string]string, noCache bool) error {
	export := buildkit.ExportEntry{Type: buildkit.ExporterDocker, Attrs: names}
	if len(b.options.Platforms) > 1 || len(b.options.attestations()) > 0 {
		export.Type = buildkit.ExporterOCI
	}
	archive, writer := io.Pipe()
	var loading errgroup.Group
	export.Output = func(map[string]string) (io.WriteCloser, error) {
		loading.Go(func() error {
			ctx, stream := engine.NewStream(ctx)
			progress, err := b.api.ImageLoad(ctx, io.TeeReader(archive, stream), client.ImageLoadWithQuiet(true))
			if err == nil {
				err = errors.Join(jsonmessage.DisplayStream(progress, io.Discard), progress.Close())
			}
			err = stream.End(err)
			archive.CloseWithError(err)
			return err
		})
		return writer, nil
	}
	_, err := b.solve(ctx, t, export, noCache)
	writer.CloseWithError(err)
	if loadErr := loading.Wait(); loadErr != nil && err == nil {
		return fmt.Errorf("loading it into the engine: %w", loadErr)
	}
	return err
}

// cacheExports gives each of several images a cache of its own, since they would overwrite a shared one.
func (b *builder) cacheExports(t *target) []buildkit.CacheOptionsEntry {
	var caches []buildkit.CacheOptionsEntry
	for _, cache := range b.options.CacheTo {
		if cache.Attrs = maps.Clone(cache.Attrs); isOnlyATag(cache) {
			cache.Attrs["ref"] = t.Repository + cache.Attrs["ref"]
		} else if len(b.targets) > 1 {
			cache = ownCache(cache, t)
		}
		caches = append(caches, cache)
	}
	return caches
}

// cacheImports looks both where it is told and where cacheExports may have written. A cache that is missing is no error.
func (b *builder) cacheImports(t *target) []buildkit.CacheOptionsEntry {
	var caches []buildkit.CacheOptionsEntry
	for _, cache := range b.options.CacheFrom {
		cache.Attrs = maps.Clone(cache.Attrs)
		if caches = append(caches, cache); isOnlyATag(cache) {
			cache.Attrs["ref"] = t.Repository + cache.Attrs["ref"]
		} else if len(b.project.Names()) > 1 {
			caches = append(caches, ownCache(cache, t))
		}
	}
	return caches
}

// isOnlyATag is true of a cache such as ":latest", which is in each image's own repository.
func isOnlyATag(cache buildkit.CacheOptionsEntry) bool {
	return cache.Type == "registry" && strings.HasPrefix(cache.Attrs["ref"], ":")
}

func ownCache(cache buildkit.CacheOptionsEntry, t *target) buildkit.CacheOptionsEntry {
	attrs := maps.Clone(cache.Attrs)
	switch cache.Type {
	case "inline":
	case "registry":
		repository, tag := SplitReference(attrs["ref"])
		attrs["ref"] = repository + ":" + cmp.Or(tag, "latest") + "-" + t.Name
	case "local":
		for _, key := range []string{"src", "dest"} {
			if attrs[key] != "" {
				attrs[key] = filepath.Join(attrs[key], t.Name)
			}
		}
	case "gha":
		attrs["scope"] = cmp.Or(attrs["scope"], "buildkit") + "-" + t.Name
	default:
		attrs["name"] = cmp.Or(attrs["name"], "buildkit") + "-" + t.Name
	}
	return buildkit.CacheOptionsEntry{Type: cache.Type, Attrs: attrs}
}
