package engine

import (
	"context"
	"io"
	"strings"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Logs copies a container's standard output and standard error to w.
func Logs(
	ctx context.Context, api client.APIClient, c *container.InspectResponse,
	options client.ContainerLogsOptions, w io.Writer,
) error {
	_, err := Do(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, CopyLogs(ctx, api, c.ID, c.Config.Tty, options, w, w)
	})
	return err
}

// CopyLogs is Logs with separate streams, and with no deadline. A container with a terminal has only one stream.
func CopyLogs(
	ctx context.Context, api client.APIClient, id string, hasTerminal bool,
	options client.ContainerLogsOptions, stdout, stderr io.Writer,
) error {
	options.ShowStdout, options.ShowStderr = true, true
	stream, err := api.ContainerLogs(ctx, id, options)
	if err != nil {
		return err
	}
	defer stream.Close()
	if hasTerminal {
		_, err = io.Copy(stdout, stream)
	} else {
		_, err = stdcopy.StdCopy(stdout, stderr, stream)
	}
	return err
}

// SinceLastStop returns the Since option that selects all that a running container has logged since it was started.
// Its start time cannot serve: older engines record that once the process runs, often after its first lines.
func SinceLastStop(c *container.InspectResponse) string {
	if strings.HasPrefix(c.State.FinishedAt, "0001-") {
		return ""
	}
	return c.State.FinishedAt
}
