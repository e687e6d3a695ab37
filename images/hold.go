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

const holdPrefix = "harness-held-"

func isHold(ref string) bool {
	_, tag := SplitReference(ref)
	return strings.HasPrefix(tag, holdPrefix)
}

// hold is a second tag on an image that is about to lose its first. The containerd store drops
// an image when a build takes its tag, even while containers use it.
type hold struct {
	imageID string
	tag     string
}

// placeHold returns nil if ref needs no hold.
func placeHold(ctx context.Context, api client.APIClient, ref string) (*hold, error) {
	old, err := engine.InspectImage(ctx, api, ref)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("inspecting %s: %w", ref, err)
	}
	// Only the classic store names a graph driver with data, and it keeps an untagged image by itself.
	if old.Descriptor == nil && old.GraphDriver != nil && len(old.GraphDriver.Data) > 0 {
		return nil, nil
	}
	repository, _ := SplitReference(ref)
	h := &hold{imageID: old.ID, tag: repository + ":" + holdPrefix + shortID(old.ID)}
	if _, err := engine.Call(ctx, api.ImageTag, client.ImageTagOptions{Source: old.ID, Target: h.tag}); err != nil {
		return nil, fmt.Errorf("holding the image that is %s now: %w", ref, err)
	}
	return h, nil
}

// release takes the hold off if the image still has a tag. Otherwise the image is left to be judged as dangling.
func (h *hold) release(ctx context.Context, api client.APIClient) error {
	if h == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	held, err := engine.InspectImage(ctx, api, h.imageID)
	// The containerd store lists a reference by digest among the tags, and removes it with the repository's last real one.
	if err == nil && slices.ContainsFunc(held.RepoTags, func(tag string) bool { return !isHold(tag) && !strings.Contains(tag, "@") }) {
		err = engine.RemoveImage(ctx, api, h.tag)
	}
	// A conflict means that the other tags have just gone, and that a container uses the image.
	if err = engine.IgnoreNotFound(err); err != nil && !errdefs.IsConflict(err) {
		return fmt.Errorf("removing the tag %s: %w", h.tag, err)
	}
	return nil
}
