package startup

import (
	"archive/tar"
	"context"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// ReserveBytes is how much of a quota the start script holds back while the container runs.
// Without that, the engine could neither start nor read a container that had filled its quota and stopped.
const ReserveBytes = 1 << 20

// reserveDir tells the start script to hold the reserve. Any user may write to it.
const reserveDir = Dir + "/reserve"

// CanHoldReserve reports whether a new container has the programs that the start script needs for the reserve.
func CanHoldReserve(ctx context.Context, api client.APIClient, id string) (bool, error) {
	details, err := engine.Inspect(ctx, api, id)
	if err != nil {
		return false, err
	}
	for _, program := range []string{"sh", "rm", "sleep"} {
		if found, err := engine.FindProgram(ctx, api, details, program); err != nil || found == "" {
			return false, err
		}
	}
	return true, nil
}

// AddReserve makes a container that has been prepared hold the reserve each time that it starts.
func AddReserve(ctx context.Context, api client.APIClient, id string) error {
	header := tar.Header{Name: reserveDir, Typeflag: tar.TypeDir, Mode: 0o1777, ModTime: time.Now()}
	return engine.WriteFiles(ctx, api, id, engine.File{Header: header})
}
