package images

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

const backupTagPrefix = "harness-held-"

func isBackupTag(ref string) bool { return strings.HasPrefix(tagOf(ref), backupTagPrefix) }

// backupTag is a second tag on an image whose tag a build is about to take. Without it, the containerd store
// would delete the image at that moment, even if containers use it.
type backupTag struct {
	imageID string
	tag     string
}

// addBackupTag protects the image that is called ref now. It returns nil if there is none, or if it is in no danger.
func addBackupTag(ctx context.Context, api client.APIClient, ref string) (*backupTag, error) {
	old, err := engine.InspectImage(ctx, api, ref)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("inspecting %s: %w", ref, err)
	}
	// The classic store keeps an untagged image by itself. Only that store reports a graph driver with data.
	if old.Descriptor == nil && old.GraphDriver != nil && len(old.GraphDriver.Data) > 0 {
		return nil, nil
	}
	backup := &backupTag{imageID: old.ID, tag: repositoryOf(ref) + ":" + backupTagPrefix + shortID(old.ID)}
	_, err = engine.Call(ctx, api.ImageTag, client.ImageTagOptions{Source: old.ID, Target: backup.tag})
	if err != nil {
		return nil, fmt.Errorf("adding a second tag to protect the image that is %s now: %w", ref, err)
	}
	return backup, nil
}

// removeIfUnneeded removes the backup tag if the image still has a real tag, as it does after a build that failed or
// changed nothing. Otherwise the tag stays, and the image is later judged as dangling.
func (b *backupTag) removeIfUnneeded(ctx context.Context, api client.APIClient) error {
	if b == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	// The containerd store lists references by digest among the tags, but removes them with the repository's last tag.
	isRealTag := func(tag string) bool { return !isBackupTag(tag) && !strings.Contains(tag, "@") }
	image, err := engine.InspectImage(ctx, api, b.imageID)
	if err == nil && slices.ContainsFunc(image.RepoTags, isRealTag) {
		err = engine.RemoveImage(ctx, api, b.tag)
	}
	// A conflict means that the other tags have just been removed, and that a container uses the image.
	if err == nil || errdefs.IsNotFound(err) || errdefs.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("removing the tag %s: %w", b.tag, err)
}
