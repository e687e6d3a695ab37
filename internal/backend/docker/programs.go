package docker

import (
	"context"
	"slices"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// MissingProgram returns the program of a container's command if the container certainly does not have it.
func MissingProgram(ctx context.Context, api client.APIClient, id string) string {
	details, err := engine.Inspect(ctx, api, id)
	if err != nil {
		return ""
	}
	command := slices.Concat(details.Config.Entrypoint, details.Config.Cmd)
	if len(command) == 0 {
		return ""
	}
	if path, err := engine.FindProgram(ctx, api, details, command[0]); err != nil || path != "" {
		return ""
	}
	return command[0]
}
