package engine

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Execs returns the execs that are running in a container.
// It inspects each one, because ExecIDs also lists health checks and execs that never started.
func Execs(
	ctx context.Context, api client.APIClient, c *container.InspectResponse,
) ([]client.ExecInspectResult, error) {
	var running []client.ExecInspectResult
	for _, id := range c.ExecIDs {
		exec, err := CallOn(ctx, api.ExecInspect, id, client.ExecInspectOptions{})
		if errdefs.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if exec.Running && !isHealthCheck(ctx, api, id, c.Config) {
			running = append(running, exec)
		}
	}
	return running, nil
}

// isHealthCheck returns false when it cannot tell. That is the safe answer, because an exec protects its sandbox.
func isHealthCheck(ctx context.Context, api client.APIClient, id string, config *container.Config) bool {
	if config.Healthcheck == nil || len(config.Healthcheck.Test) < 2 {
		return false
	}
	command, err := Do(ctx, func(ctx context.Context) ([]string, error) { return execCommand(ctx, api, id) })
	if err != nil {
		return false
	}
	check := config.Healthcheck.Test[1:]
	if config.Healthcheck.Test[0] == "CMD-SHELL" {
		shell := config.Shell
		if len(shell) == 0 {
			shell = []string{"/bin/sh", "-c"}
		}
		check = slices.Concat(shell, check)
	}
	return slices.Equal(command, check)
}

// execCommand sends the request itself, because the client's ExecInspect leaves out the command.
func execCommand(ctx context.Context, api client.APIClient, id string) ([]string, error) {
	dial := api.Dialer()
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	url := "http://" + client.DummyHost + "/v" + api.ClientVersion() + "/exec/" + id + "/json"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var exec container.ExecInspectResponse
	err = json.NewDecoder(response.Body).Decode(&exec)
	if err != nil || exec.ProcessConfig == nil {
		return nil, err
	}
	return append([]string{exec.ProcessConfig.Entrypoint}, exec.ProcessConfig.Arguments...), nil
}
