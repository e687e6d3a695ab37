// Package dockercli does what the docker command would do with the user's settings: it finds the engine,
// logs in to registries and chooses platforms.
package dockercli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/cli/cli/command"
	cliconfig "github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	cliflags "github.com/docker/cli/cli/flags"
	"github.com/docker/cli/opts"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/session/auth/authprovider"
	"github.com/moby/moby/client"
	"github.com/spf13/pflag"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Settings is the user's config.json.
type Settings struct{ file *configfile.ConfigFile }

// Load reads the settings. A file that cannot be read gives the defaults, as it does for docker.
func Load() Settings { return Settings{cliconfig.LoadDefaultConfigFile(io.Discard)} }

// Connect returns a client for the engine that DOCKER_HOST or the current context names.
func (s Settings) Connect() (client.APIClient, error) {
	// The variables for TLS are read as the default values of docker's flags.
	flags, options := pflag.NewFlagSet("docker", pflag.ContinueOnError), cliflags.NewClientOptions()
	options.InstallFlags(flags)
	options.SetDefaultOptions(flags)
	api, err := command.NewAPIClientFromFlags(options, s.file)
	if err == nil && wouldLogInTooOften(api) {
		return withFewLogins(api, s.file)
	}
	return api, err
}

// RegistryAuth returns the encoded credentials with which the engine pulls or pushes an image.
func (s Settings) RegistryAuth(reference string) (string, error) {
	return command.RetrieveAuthTokenFromImage(s.file, reference)
}

// Login returns what docker login has stored for a registry's host. An identity token comes without a user.
func (s Settings) Login(host string) (user, secret string, _ error) {
	if host == "registry-1.docker.io" {
		host = authprovider.DockerHubConfigfileKey
	}
	auth, err := s.file.GetAuthConfig(host)
	if auth.IdentityToken != "" {
		return "", auth.IdentityToken, err
	}
	return auth.Username, auth.Password, err
}

// BuildAuth answers BuildKit's requests for credentials.
func (s Settings) BuildAuth() session.Attachable {
	return authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{
		AuthConfigProvider: authprovider.LoadAuthConfig(s.file),
	})
}

// ProxyVariables returns the environment variables that the "proxies" setting asks for on an engine.
func (s Settings) ProxyVariables(api client.APIClient) map[string]string {
	variables := map[string]string{}
	for name, value := range s.file.ParseProxyConfig(api.DaemonHost(), nil) {
		variables[name] = *value
	}
	return variables
}

// SetVariable reads NAME=VALUE into values. NAME alone takes its value from the environment, if it is set there.
func SetVariable(values map[string]string, written string) error {
	variable, err := opts.ValidateEnv(written)
	if err != nil {
		// The library's message would quote the value, which may be a secret.
		return errors.New("a variable has no name")
	}
	name, value, isSet := strings.Cut(variable, "=")
	if err := text.CheckName(name); err != nil {
		return fmt.Errorf("a variable's name %w", err)
	}
	if isSet {
		values[name] = value
	}
	return nil
}
