package docker

import (
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/runflag"
	"github.com/docker-harness/docker-harness/internal/backend/docker/startup"
)

// setOptions works out the request that creates the container, but for its network and the mounts in its home directory.
func (c *creation) setOptions() error {
	spec := &c.spec
	config := streamsConfig(spec.Streams)
	config.Image, config.Labels = spec.Image.Reference, spec.Labels
	config.Entrypoint, config.Cmd, config.Env = spec.Entrypoint, spec.Command, slices.Clone(spec.Env)
	config.User, config.WorkingDir = account.Resolve(spec.User, c.host), spec.WorkingDir
	config.Volumes = map[string]struct{}{}
	host := container.HostConfig{
		NetworkMode: container.NetworkMode(spec.Network),
		Resources:   containers.Resources(spec.Limits),
		ConsoleSize: [2]uint{spec.Streams.Rows, spec.Streams.Columns},
		Init:        new(true),
		LogConfig:   rotatedLogs(c.host),
		Runtime:     spec.Runtime,
		ShmSize:     spec.ShmBytes,
		Tmpfs:       map[string]string{},
	}
	c.options = client.ContainerCreateOptions{Name: spec.Name, Platform: spec.Image.Platform, Config: &config, HostConfig: &host}
	if !spec.NeedsRelay() {
		config.ExposedPorts, host.PortBindings = runflag.PortBindings(spec.Ports)
	}
	// In a volume, the checkout can be read later without being copied, and is faster to work in.
	if spec.Checkout != nil {
		host.Mounts = append(host.Mounts, emptyVolume(spec.Checkout.Path))
	}
	c.addCaches()
	for _, m := range slices.DeleteFunc(slices.Clone(spec.Mounts), isInHome) {
		if err := runflag.AddMount(m, &config, &host); err != nil {
			return err
		}
	}
	if err := runflag.Apply(spec.Docker, &config, &host); err != nil || !startup.Needed(*spec) {
		return err
	}
	if c.Sandbox.IsolatedBy != "" {
		// Only in a volume can the engine see what the start script writes.
		host.Mounts = append(host.Mounts, emptyVolume(startup.Dir))
	}
	return startup.Wrap(*spec, &config)
}

func streamsConfig(s backend.Streams) container.Config {
	stdin := s.OpenStdin && s.Attached
	return container.Config{
		Tty: s.Terminal, OpenStdin: s.OpenStdin, AttachStdin: stdin, StdinOnce: stdin,
		AttachStdout: s.Attached, AttachStderr: s.Attached,
	}
}

// rotatedLogs leaves other log drivers alone: "local" rotates by itself, and the rest send logs elsewhere.
func rotatedLogs(host engine.Host) container.LogConfig {
	if host.LoggingDriver != "json-file" {
		return container.LogConfig{}
	}
	return container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "3"}}
}
