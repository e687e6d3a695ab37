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

// Execs returns the execs that run in a container now. ExecIDs alone would
// also count those that never started, and health checks.
func Execs(ctx context.Context, api client.APIClient, c *container.InspectResponse) ([]client.ExecInspectResult, error) {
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

// isHealthCheck answers no when it cannot tell, since an exec protects its sandbox.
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

// execCommand makes the request by hand because the client's ExecInspect drops the command.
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
	if err := json.NewDecoder(response.Body).Decode(&exec); err != nil || exec.ProcessConfig == nil {
		return nil, err
	}
	return append([]string{exec.ProcessConfig.Entrypoint}, exec.ProcessConfig.Arguments...), nil
}
