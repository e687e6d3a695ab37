// Package dockercli does what the docker command would do with the user's settings: it finds the engine,
// logs in to registries, chooses platforms and reads the syntax of -v.
package dockercli

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/format"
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
	return command.NewAPIClientFromFlags(options, s.file)
}

// RegistryAuth returns the encoded credentials with which the engine pulls or pushes an image.
func (s Settings) RegistryAuth(reference string) (string, error) {
	return command.RetrieveAuthTokenFromImage(s.file, reference)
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

// ParseVolumes sorts the values of -v into those that have a source, and the paths of anonymous volumes.
// A source that starts with a dot is a relative path, and goes through resolve.
func ParseVolumes(volumes []string, resolve func(path string) string) (binds, anonymous []string, err error) {
	for _, written := range volumes {
		volume, err := format.ParseVolume(written)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("the volume %q cannot be read: %w", written, err)
		case volume.Source == "":
			anonymous = append(anonymous, written)
		case strings.HasPrefix(volume.Source, "."):
			binds = append(binds, resolve(volume.Source)+strings.TrimPrefix(written, volume.Source))
		default:
			binds = append(binds, written)
		}
	}
	return binds, anonymous, nil
}

// MountsAt reports whether one of the values of -v mounts something at a path in the container.
func MountsAt(volumes []string, target string) bool {
	return slices.ContainsFunc(volumes, func(written string) bool {
		volume, err := format.ParseVolume(written)
		return err == nil && path.Clean(volume.Target) == target
	})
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
