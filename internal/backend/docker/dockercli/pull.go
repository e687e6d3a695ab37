package dockercli

import (
	"context"
	"fmt"
	"io"

	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/jsonmessage"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Pull pulls an image with the user's login and default platform, and shows its progress.
func (s Settings) Pull(ctx context.Context, api client.APIClient, reference string, progress io.Writer) error {
	auth, err := s.RegistryAuth(reference)
	if err != nil {
		return err
	}
	wanted, err := DefaultPlatforms()
	if err != nil {
		return err
	}
	ctx, stream := engine.NewStream(ctx)
	messages, err := api.ImagePull(ctx, reference, client.ImagePullOptions{RegistryAuth: auth, Platforms: wanted})
	if err == nil {
		defer messages.Close()
		err = jsonmessage.DisplayStream(io.TeeReader(messages, stream), progress)
	}
	if err = stream.End(err); err != nil {
		return fmt.Errorf("pulling %s: %w", reference, err)
	}
	return nil
}
