package commands

import (
	"context"
	"fmt"
	"io"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/command"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// ensureImage inspects an image, and pulls it if it is missing. One of the project's own,
// which is built as buildAs, is never pulled: a stranger may own its name in a registry.
func (a *app) ensureImage(ctx context.Context, api client.APIClient, reference, buildAs string) (image.InspectResponse, error) {
	details, err := engine.InspectImage(ctx, api, reference)
	if !errdefs.IsNotFound(err) {
		return details, err
	}
	if buildAs != "" {
		return details, fmt.Errorf("%s is not built yet. Add --build to build it first, or run: docker harness images build %s", reference, buildAs)
	}
	a.notef("Unable to find image '%s' locally", reference)
	auth, err := command.RetrieveAuthTokenFromImage(a.ConfigFile(), reference)
	if err != nil {
		return details, err
	}
	wanted, err := defaultPlatforms()
	if err != nil {
		return details, err
	}
	pulling, stream := engine.NewStream(ctx)
	progress, err := api.ImagePull(pulling, reference, client.ImagePullOptions{RegistryAuth: auth, Platforms: wanted})
	if err == nil {
		defer progress.Close()
		err = jsonmessage.DisplayStream(io.TeeReader(progress, stream), a.Err())
	}
	if err = stream.End(err); err != nil {
		return details, fmt.Errorf("pulling %s: %w", reference, err)
	}
	return engine.InspectImage(ctx, api, reference)
}
