package engine

import (
	"context"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Logs copies a container's standard output and standard error to w.
func Logs(
	ctx context.Context, api client.APIClient, c *container.InspectResponse,
	options client.ContainerLogsOptions, w io.Writer,
) error {
	options.ShowStdout, options.ShowStderr = true, true
	_, err := Do(ctx, func(ctx context.Context) (int64, error) {
		stream, err := api.ContainerLogs(ctx, c.ID, options)
		if err != nil {
			return 0, err
		}
		defer stream.Close()
		if c.Config.Tty {
			return io.Copy(w, stream)
		}
		return stdcopy.StdCopy(w, w, stream)
	})
	return err
}
