package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Create makes a sandbox without starting it, and returns its ID.
//
// The sandbox always gets the project's labels, limits and allowlist, and no build or prune removes its image while
// it is being created. If Create fails, it leaves nothing behind.
// If a sandbox could have widened harness.yaml, the error matches [ErrPolicyNotApproved].
func (c *Client) Create(ctx context.Context, options CreateOptions) (id string, err error) {
	var repository packing
	defer func() { repository.packed.Close() }()
	return c.create(ctx, options, &repository)
}

func (c *Client) create(ctx context.Context, options CreateOptions, repository *packing) (id string, err error) {
	creation, err := c.creation(options)
	if err != nil {
		return "", err
	}
	image, err := c.chooseImage(options.Image)
	if err != nil {
		return "", err
	}

	if err := c.checkPolicy(ctx); err != nil {
		return "", err
	}

	pending := &createdSandbox{client: c}
	defer func() {
		if err != nil {
			pending.release()
		}
	}()
	if options.Build {
		if err := c.buildUnlessFresh(ctx, image); err != nil {
			return "", err
		}
	} else {
		pending.freshness = c.startFreshnessCheck(ctx, image)
	}

	defaults, err := c.readAndClaim(ctx, image, creation.Allowlist != nil, pending)
	if err = cmp.Or(err, defaults.Check(options.Limits)); err != nil {
		return "", err
	}
	c.notes(defaults.Notes)
	maps.Copy(defaults.Caps, options.ownLimits())
	creation.Limits = defaults.Caps.Limits()

	if err := c.ensureImages(ctx, image, &creation.Spec); err != nil {
		return "", err
	}
	// The repository is packed before a wait for memory, so that the sandbox gets it as it was when it was asked for.
	if err := c.addWorkspace(ctx, &creation.Spec, options.Clone, repository); err != nil {
		return "", err
	}
	if err := c.admit(ctx, creation.Spec, options.WaitForMemory, pending); err != nil {
		return "", err
	}
	// During a wait, the same version may have been built again.
	if options.WaitForMemory {
		if err := c.ensureImages(ctx, image, &creation.Spec); err != nil {
			return "", err
		}
	}

	created, err := lifecycle.Create(ctx, c.backend, creation)
	if err != nil {
		return "", err
	}
	pending.sandbox = created.Sandbox
	c.recordWriter(created.Sandbox.ID, creation.Binds)
	// From here on, the sandbox itself is what protects its image.
	pending.background.Go(pending.releaseImage)
	if created.LacksGit {
		c.warnOfMissingGit(ctx, created.Sandbox, creation.Spec)
	}
	c.report(ctx, created, pending, options.Terminal)

	if ctx.Err() != nil {
		c.warn(c.remover(pending.host, c.Rules()).Finish(context.WithoutCancel(ctx), created.Sandbox, nil).Err)
		return "", context.Cause(ctx)
	}
	c.created.add(pending)
	return created.Sandbox.ID, nil
}

// readAndClaim reads the host and the project's limits. Meanwhile it records the project's rules, and claims the images.
func (c *Client) readAndClaim(ctx context.Context, image chosenImage, needsProxy bool, pending *createdSandbox) (limits.Defaults, error) {
	var defaults limits.Defaults
	var group errgroup.Group
	group.Go(func() error { c.noteEndedWriters(ctx); return nil })
	group.Go(func() (err error) { defaults, pending.host, err = c.readDefaults(ctx); return err })
	group.Go(func() (err error) { pending.imageClaim, err = c.claimImages(ctx, image, needsProxy); return err })
	group.Go(func() error {
		err := c.Register(ctx)
		if err == nil && image.ownName != "" {
			c.warn(c.recordCheckout(ctx))
		}
		return err
	})
	err := group.Wait()
	return defaults, err
}

// admit waits until there is memory for the sandbox, or else warns if there is none.
func (c *Client) admit(ctx context.Context, spec backend.Spec, wait bool, pending *createdSandbox) error {
	meter, canMeasure := c.backend.(backend.MemoryMeter)
	switch {
	case !canMeasure && wait:
		return failure.New(errors.ErrUnsupported, "the free memory cannot be measured here, so it cannot be waited for")
	case !canMeasure:
		return nil
	}
	admission := &lifecycle.Admission{
		Store: c.backend, Meter: meter, Host: pending.host, Project: c.Project(), ID: spec.Labels[sandbox.LabelID],
		Need: min(backend.MemoryNeed(spec.Limits.MemoryBytes), pending.host.MemoryBytes),
	}
	need := units.Memory(admission.Need)
	if wait {
		var once sync.Once
		pending.admission = admission
		return admission.Wait(ctx, func(memory backend.Memory) {
			once.Do(func() { c.notifyf(Info, "Waiting for %s of memory; %s", need, memory) })
		})
	}
	if memory, fits, err := admission.Check(ctx); err != nil {
		c.warn(fmt.Errorf("the engine's free memory is not known: %w", err))
	} else if !fits {
		c.notifyf(Warning, "the engine lacks the memory for one more sandbox (%s); %s. --wait would wait for it.", need, memory)
	}
	return nil
}

// report tells the caller what is wrong with a new sandbox or its image.
func (c *Client) report(ctx context.Context, created backend.Created, pending *createdSandbox, hasTerminal bool) {
	// Only a sandbox with a terminal has to wait for the check of its image, because an agent may take over the screen.
	warnIfStale := func() { c.warnIfStale(ctx, pending.freshness) }
	if hasTerminal {
		warnIfStale()
	} else {
		pending.background.Go(warnIfStale)
	}
	c.notes(created.Notes)
	for _, problem := range created.Problems {
		c.notify(Notice{Level: Warning, Text: "in this sandbox, " + problem.Detail + ".", Advice: "To fix it, " + problem.Fix})
	}
}
