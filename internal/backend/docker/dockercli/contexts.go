package dockercli

import (
	"os"

	"github.com/docker/cli/cli/command"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	cliflags "github.com/docker/cli/cli/flags"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// ConnectCurrent returns a client for the engine that the CLI's flags, environment and current context choose.
func ConnectCurrent(cli command.Cli) (client.APIClient, error) {
	return connectWith(cli, cli.CurrentContext(), func() (client.APIClient, error) { return cli.Client(), nil })
}

// ConnectContext returns a client for the engine of the Docker context with this name.
func ConnectContext(cli command.Cli, name string) (client.APIClient, error) {
	return connectWith(cli, name, func() (client.APIClient, error) {
		return command.NewAPIClientFromFlags(&cliflags.ClientOptions{Context: name}, cli.ConfigFile())
	})
}

// connectWith returns Docker's standard client. Over ssh it returns one that reuses its logins, which are slow.
// It tries the context's settings first, because Cli.Client ends the process if they are wrong.
func connectWith(cli command.Cli, context string, standard func() (client.APIClient, error)) (client.APIClient, error) {
	endpoint, err := endpointOf(cli.ContextStore(), context)
	if err != nil {
		return nil, err
	}
	options, err := endpoint.ClientOpts()
	if err != nil {
		return nil, err
	}
	api, err := client.New(options...)
	if err != nil {
		return nil, err
	}
	if wouldLogInTooOften(api) {
		return withFewLogins(api, cli.ConfigFile())
	}
	return standard()
}

// wouldLogInTooOften is false with DOCKER_CUSTOM_HEADERS, because only the standard client reads that.
func wouldLogInTooOften(api client.APIClient) bool {
	return engine.IsOverSSH(api) && os.Getenv("DOCKER_CUSTOM_HEADERS") == ""
}

func withFewLogins(api client.APIClient, file *configfile.ConfigFile) (client.APIClient, error) {
	return engine.NewSSHClient(api.Dialer(), client.WithHost(api.DaemonHost()), client.WithAPIVersionFromEnv(),
		client.WithHTTPHeaders(file.HTTPHeaders), client.WithUserAgent(command.UserAgent()))
}

func endpointOf(contexts store.Reader, name string) (docker.Endpoint, error) {
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return docker.Endpoint{}, err
	}
	settings, err := docker.EndpointFromContext(metadata)
	if err != nil {
		return docker.Endpoint{}, err
	}
	return docker.WithTLSData(contexts, name, settings)
}
