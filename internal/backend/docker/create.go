package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/startup"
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
	c := &creation{api: b.api, host: host, spec: spec, volumeLabels: map[string]map[string]string{}}
	c.Sandbox.ImageID, c.Sandbox.HasAllowlist = spec.Image.ID, spec.HasAllowlist()
	c.Sandbox.SetLabels(spec.Labels)
	if runtime := cmp.Or(spec.Runtime, host.DefaultRuntime); engine.HasOwnKernel(runtime) {
		c.Sandbox.IsolatedBy = runtime
	}
	if err := cmp.Or(c.setOptions(), c.preflight(ctx)); err != nil {
		return backend.Created{}, err
	}
	if err := c.create(ctx); err != nil {
		return backend.Created{}, errors.Join(err, c.undo(ctx))
	}
	return c.Created, nil
}

// creation is a sandbox that is being created.
type creation struct {
	backend.Created

	api     client.APIClient
	host    engine.Host
	spec    backend.Spec
	options client.ContainerCreateOptions
	// network is set if the sandbox has one of its own.
	network egress.Network

	// volumeLabels has the labels that a named volume gets if it is missing.
	volumeLabels map[string]map[string]string
	// ownVolumes are the named volumes that the client has created, and newVolumes are those that this creation has.
	ownVolumes, newVolumes []string
}

func (c *creation) project() string { return c.Sandbox.Project() }

func (c *creation) create(ctx context.Context) error {
	steps := []func(context.Context) error{
		c.openNetwork, c.createVolumes, c.createContainer, c.setUpUser, c.equipForNetwork, c.prepareStartup,
		c.copyRepository, c.createCompanions,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *creation) openNetwork(ctx context.Context) (err error) {
	egress.SetEnv(c.options.Config, egress.TrustEnv(c.spec)...)
	if c.spec.Proxy == nil && len(c.spec.Services) == 0 {
		return nil
	}
	if c.network, err = egress.Open(ctx, c.api, c.spec); err == nil {
		c.network.AddSandbox(&c.options, c.spec, c.host)
	}
	return err
}

func (c *creation) equipForNetwork(ctx context.Context) error {
	return egress.Equip(ctx, c.api, c.Sandbox.ID, c.spec, c.network)
}

func (c *creation) prepareStartup(ctx context.Context) error {
	hasQuota := c.Sandbox.DiskLimit().QuotaBytes > 0
	if !startup.Needed(c.spec) && !hasQuota {
		return nil
	}
	details, err := engine.Inspect(ctx, c.api, c.Sandbox.ID)
	if err != nil {
		return err
	}
	if err := startup.Prepare(ctx, c.api, details, c.spec); err != nil || !hasQuota {
		return err
	}
	return startup.AddReserve(ctx, c.api, c.Sandbox.ID)
}

func (c *creation) copyRepository(ctx context.Context) error {
	if c.spec.Checkout == nil {
		return nil
	}
	if err := c.fillCheckout(ctx, *c.spec.Checkout); err != nil {
		return fmt.Errorf("copying the repository into the sandbox: %w", err)
	}
	return nil
}

func (c *creation) createContainer(ctx context.Context) error {
	created, err := c.createWithQuotaIfPossible(ctx)
	c.Sandbox.ID, c.Notes = created.ID, created.Warnings
	// The engine's own advice is to remove that container, which would lose its work.
	if errdefs.IsConflict(err) && strings.Contains(err.Error(), "already in use") {
		return failure.New(errdefs.ErrConflict, `the name %q is already in use. Choose another one. `+
			`If a sandbox has it, "docker harness sandboxes rm %[1]s" saves its work and removes it`, c.options.Name)
	}
	return err
}

// undo removes all that the creation has made. The engine refuses to remove a volume that another container has taken up.
func (c *creation) undo(ctx context.Context) error {
	if c.Sandbox.ID == "" {
		// The engine may have created the container although its answer was lost.
		listed, _ := engine.Containers(ctx, c.api, sandbox.LabelID+"="+c.spec.Labels[sandbox.LabelID])
		for _, found := range listed {
			c.Sandbox.ID = found.ID
		}
	}
	if id := c.Sandbox.ID; id != "" {
		if err := engine.RemoveContainer(ctx, c.api, id, true); err != nil {
			return fmt.Errorf("removing the sandbox: %w", err)
		}
	}
	var failures []error
	for _, name := range c.newVolumes {
		failures = append(failures, engine.RemoveVolume(ctx, c.api, name))
	}
	if c.Sandbox.HasCompanions() {
		failures = append(failures, removeCompanions(ctx, c.api, c.Sandbox))
	}
	if c.Sandbox.HasProxy() {
		failures = append(failures, egress.Close(ctx, c.api, c.spec.Labels))
	}
	return errors.Join(failures...)
}
