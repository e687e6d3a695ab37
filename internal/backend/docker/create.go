package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Create implements backend.Backend.
func (b *Backend) Create(ctx context.Context, spec backend.Spec) (backend.Created, error) {
	host, err := b.lastHost(ctx)
	if err != nil {
		return backend.Created{}, err
	}
	c := &creation{api: b.api, host: host, options: createOptions(spec, host)}
	if err := c.create(ctx, spec); err != nil {
		return backend.Created{}, errors.Join(err, c.undo(ctx, spec))
	}
	c.Sandbox.Labels, c.Sandbox.ImageID, c.Sandbox.HasAllowlist = spec.Labels, spec.Image.ID, spec.Allowlist != nil
	return c.Created, nil
}

// creation is a sandbox that is being created.
type creation struct {
	backend.Created

	api     client.APIClient
	host    engine.Host
	options client.ContainerCreateOptions
}

func (c *creation) create(ctx context.Context, spec backend.Spec) error {
	if list := spec.Allowlist; list != nil {
		gate := egress.Gate{Project: spec.Labels[sandbox.LabelProject], Policy: list.Hosts, ImageID: list.ProxyImageID}
		if err := gate.Open(ctx, c.api, c.options.Config, c.options.HostConfig); err != nil {
			return err
		}
	}
	if err := c.createContainer(ctx); err != nil {
		return err
	}
	if !account.IsRoot(cmp.Or(c.options.Config.User, spec.Image.User)) {
		if err := c.setUpUser(ctx, spec.Checkout); err != nil {
			return err
		}
	}
	if spec.Checkout == nil {
		return nil
	}
	if err := c.fillCheckout(ctx, *spec.Checkout); err != nil {
		return fmt.Errorf("copying the repository into the sandbox: %w", err)
	}
	return nil
}

func (c *creation) createContainer(ctx context.Context) error {
	created, err := engine.Call(engine.Slow(ctx), c.api.ContainerCreate, c.options)
	c.Sandbox.ID, c.Notes = created.ID, created.Warnings
	// The engine's own advice is to remove that container, which would lose its work.
	if errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in use") {
		return failure.New(errdefs.ErrConflict, `the name %q is already in use. Choose another one. `+
			`If a sandbox has it, "docker harness sandboxes rm %[1]s" saves its work and removes it`, c.options.Name)
	}
	return err
}

func (c *creation) undo(ctx context.Context, spec backend.Spec) error {
	if id := c.Sandbox.ID; id != "" {
		if err := engine.RemoveContainer(ctx, c.api, id, true); err != nil {
			return fmt.Errorf("removing the sandbox: %w", err)
		}
	}
	if spec.Allowlist == nil {
		return nil
	}
	return egress.Close(ctx, c.api, spec.Labels)
}

func createOptions(spec backend.Spec, host engine.Host) client.ContainerCreateOptions {
	config := streamsConfig(spec.Streams)
	config.Image, config.Labels = spec.Image.Reference, spec.Labels
	config.Entrypoint, config.Cmd, config.Env = spec.Entrypoint, spec.Command, slices.Clone(spec.Env)
	config.User, config.WorkingDir = account.Resolve(spec.User, host), spec.WorkingDir
	config.Volumes = map[string]struct{}{}
	for _, path := range spec.AnonymousVolumes {
		config.Volumes[path] = struct{}{}
	}
	// In a volume, the checkout can be read later without being copied, and is faster to work in.
	var mounts []mount.Mount
	if spec.Checkout != nil {
		mounts = append(mounts, emptyVolume(spec.Checkout.Path))
	}
	return client.ContainerCreateOptions{
		Name: spec.Name, Platform: spec.Image.Platform, Config: &config,
		HostConfig: &container.HostConfig{
			Binds:       spec.Binds,
			Mounts:      mounts,
			NetworkMode: container.NetworkMode(spec.Network),
			Resources:   containers.Resources(spec.Limits),
			ConsoleSize: [2]uint{spec.Streams.Rows, spec.Streams.Columns},
			Init:        new(true),
			SecurityOpt: []string{"no-new-privileges"},
			LogConfig:   rotatedLogs(host),
		},
	}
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
