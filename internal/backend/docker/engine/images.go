package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// LabelImageProject is on each image that a project builds, and on the images that are derived from those.
const LabelImageProject = "harness.image.project"

// Images lists every image, including untagged parents.
// It retries on "not found", because the containerd store fails the whole listing if an image is removed meanwhile.
func Images(ctx context.Context, api client.APIClient) ([]image.Summary, error) {
	list, err := backoff.Retry(ctx, func() (client.ImageListResult, error) {
		list, err := Call(ctx, api.ImageList, client.ImageListOptions{All: true})
		if err != nil && !strings.Contains(err.Error(), "not found") && !strings.Contains(err.Error(), "does not exist") {
			err = backoff.Permanent(err)
		}
		return list, err
	}, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(10))
	if err != nil {
		return nil, fmt.Errorf("listing images: %w", err)
	}
	return list.Items, nil
}

// InspectImage reads an image by reference or ID.
func InspectImage(ctx context.Context, api client.APIClient, ref string) (image.InspectResponse, error) {
	result, err := Do(ctx, func(ctx context.Context) (client.ImageInspectResult, error) {
		return api.ImageInspect(ctx, ref)
	})
	return result.InspectResponse, err
}

// ImageUser returns the user that an image's containers run as unless they are given another.
func ImageUser(details image.InspectResponse) string {
	if details.Config == nil {
		return ""
	}
	return details.Config.User
}

// ImageHistory reads an image's history, newest entry first.
func ImageHistory(ctx context.Context, api client.APIClient, ref string) ([]image.HistoryResponseItem, error) {
	result, err := Do(ctx, func(ctx context.Context) (client.ImageHistoryResult, error) {
		return api.ImageHistory(ctx, ref)
	})
	return result.Items, err
}
