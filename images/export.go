package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cenkalti/backoff/v5"
	buildkit "github.com/moby/buildkit/client"
	"github.com/moby/buildkit/exporter/containerimage/exptypes"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"
	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// remote reports whether a BuildKit outside the engine does the building.
func (b *builder) remote() bool { return b.options.Builder != nil }

// build builds one image, pushes it if that was asked for, and returns a result for each of its references.
func (b *builder) build(ctx context.Context, t *target) ([]Built, error) {
	names := map[string]string{"name": strings.Join(t.tags, ",")}
	if b.remote() && b.options.Push {
		names["push"] = "true"
		export := buildkit.ExportEntry{Type: buildkit.ExporterImage, Attrs: names}
		response, err := b.solve(ctx, t, export, b.options.NoCache)
		if err != nil {
			return nil, err
		}
		pushed := response.ExporterResponse[exptypes.ExporterImageDigestKey]
		id := cmp.Or(response.ExporterResponse[exptypes.ExporterImageConfigDigestKey], pushed)
		return b.rows(t, id, pushed), nil
	}
	rows, err := b.buildIntoEngine(ctx, t, names)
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

func (b *builder) buildIntoEngine(ctx context.Context, t *target, names map[string]string) (_ []Built, err error) {
	for _, tag := range t.tags {
		backup, backupErr := addBackupTag(ctx, b.api, tag)
		if backupErr != nil {
			return nil, backupErr
		}
		defer func() { err = errors.Join(err, backup.removeIfUnneeded(ctx, b.api)) }()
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
	// A version that cannot be ranked is judged by when it was last tagged. Neither a load
	// nor Engine 20.10's BuildKit records that time, so the image is tagged once more.
	_, err = engine.Call(ctx, b.api.ImageTag, client.ImageTagOptions{Source: image.ID, Target: t.reference})
	if err != nil {
		return nil, fmt.Errorf("tagging what was built: %w", err)
	}
	return b.rows(t, image.ID, ""), nil
}

// export builds an image and stores it in the engine.
func (b *builder) export(ctx context.Context, t *target, names map[string]string) error {
	return retryOnTagRace(ctx, func(isRetry bool) error {
		noCache := b.options.NoCache && !isRetry
		if b.remote() {
			return b.load(ctx, t, names, noCache)
		}
		_, err := b.solve(ctx, t, buildkit.ExportEntry{Type: "moby", Attrs: names}, noCache)
		return err
	})
}

// retryOnTagRace deals with two builds that create the same new tag at once. The containerd store then fails
// one of them with "already exists". Its next try finds every step in the cache, and replaces the tag.
func retryOnTagRace(ctx context.Context, build func(isRetry bool) error) error {
	const maxTries = 5
	isRetry := false
	try := func() (struct{}, error) {
		err := build(isRetry)
		isRetry = true
		if err != nil && !tagRace().MatchString(err.Error()) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	// The library's default time limit is turned off, because the first try alone may take hours.
	_, err := backoff.Retry(ctx, try,
		backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0))
	return err
}

var tagRace = lazy.Regexp(`image "[^"]+": already exists$`)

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
