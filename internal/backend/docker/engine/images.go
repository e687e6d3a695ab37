package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// LabelImageProject is on each image that a project builds, and on the images that are derived from those.
const LabelImageProject = "harness.image.project"

// imageChanged is in the containerd store's answer if an image is removed or tagged while the engine reads it.
const imageChanged = "data changed during operation"

// retryOn sends a request again at once if its error has one of the phrases. The engine gives these errors no type of their own.
func retryOn[R any](ctx context.Context, phrases []string, send func(context.Context) (R, error)) (R, error) {
	return backoff.Retry(ctx, func() (R, error) {
		result, err := Do(ctx, send)
		if err != nil && !slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) }) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(10))
}

// Images lists every image, including untagged parents.
// The containerd store fails the whole listing with "not found" if an image is removed meanwhile.
func Images(ctx context.Context, api client.APIClient) ([]image.Summary, error) {
	list, err := retryOn(ctx, []string{"not found", "does not exist", imageChanged}, func(ctx context.Context) (client.ImageListResult, error) {
		return api.ImageList(ctx, client.ImageListOptions{All: true})
	})
	if err != nil {
		return nil, fmt.Errorf("listing images: %w", err)
	}
	return list.Items, nil
}

// InspectImage reads an image by reference or ID.
func InspectImage(ctx context.Context, api client.APIClient, ref string) (image.InspectResponse, error) {
	result, err := retryOn(ctx, []string{imageChanged}, func(ctx context.Context) (client.ImageInspectResult, error) {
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
