package commands

import (
	"os"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/cli/cli/context/docker"
	cliflags "github.com/docker/cli/cli/flags"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// connect returns a client for the engine that docker would use.
func (a *app) connect() (client.APIClient, error) {
	api, err := a.clientFor(a.CurrentContext(), func() (client.APIClient, error) { return a.Client(), nil })
	return api, cannotStart(err)
}

func (a *app) connectTo(context string) (client.APIClient, error) {
	return a.clientFor(context, func() (client.APIClient, error) {
		return command.NewAPIClientFromFlags(&cliflags.ClientOptions{Context: context}, a.ConfigFile())
	})
}

// clientFor returns Docker's own client, except over ssh. It tries the context's
// settings first, because Cli.Client ends the process if they are bad.
func (a *app) clientFor(context string, dockers func() (client.APIClient, error)) (client.APIClient, error) {
	endpoint, err := a.endpoint(context)
	if err != nil {
		return nil, err
	}
	options, err := endpoint.ClientOpts()
	if err != nil {
		return nil, err
	}
	// Only Docker's own client reads that variable.
	if ssh, _ := connhelper.GetConnectionHelper(endpoint.Host); ssh != nil && os.Getenv("DOCKER_CUSTOM_HEADERS") == "" {
		return client.New(append(options,
			engine.KeepLogins(ssh), client.WithHTTPHeaders(a.ConfigFile().HTTPHeaders), client.WithUserAgent(command.UserAgent()))...)
	}
	if _, err := client.New(options...); err != nil {
		return nil, err
	}
	return dockers()
}

func (a *app) endpoint(context string) (docker.Endpoint, error) {
	meta, err := a.ContextStore().GetMetadata(context)
	if err != nil {
		return docker.Endpoint{}, err
	}
	settings, err := docker.EndpointFromContext(meta)
	if err != nil {
		return docker.Endpoint{}, err
	}
	return docker.WithTLSData(a.ContextStore(), context, settings)
}
