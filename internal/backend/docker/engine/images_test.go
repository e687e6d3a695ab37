package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/containerd/errdefs"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestImagesRetriesWhenAnImageDisappears(t *testing.T) {
	for name, tc := range map[string]struct {
		message             string
		failures, wantCalls int
		wantErr             bool
	}{
		"succeeds at the last try":    {"content digest sha256:1: not found", 9, 10, false},
		"gives up":                    {"snapshot 1 does not exist", 10, 10, true},
		"other errors aren't retried": {"connection refused", 1, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			api := dockertest.New()
			api.AddImage(dockertest.Image{})
			api.Before("ImageList", func(context.Context, string) error {
				if len(api.Calls("ImageList")) <= tc.failures {
					return errors.New(tc.message)
				}
				return nil
			})
			images, err := Images(t.Context(), api)
			assert.Equal(t, len(api.Calls("ImageList")), tc.wantCalls)
			if tc.wantErr {
				assert.Error(t, err, "listing images: "+tc.message)
			} else {
				assert.NilError(t, err)
				assert.Equal(t, len(images), 1)
			}
		})
	}
}

func TestAnImageThatGoesAsItIsInspectedIsNotFound(t *testing.T) {
	api := dockertest.New()
	api.Before("ImageInspect", func(context.Context, string) error {
		if len(api.Calls("ImageInspect")) == 1 {
			return errors.New("consistency error: data changed during operation, retry")
		}
		return nil
	})
	_, err := InspectImage(t.Context(), api, "gone")
	assert.ErrorType(t, err, errdefs.IsNotFound)
	assert.Equal(t, len(api.Calls("ImageInspect")), 2)
}
