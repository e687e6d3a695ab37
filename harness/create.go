package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/account"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Create makes a sandbox without starting its command, and returns its ID. Its services are ready by then.
//
// The sandbox always gets the project's labels, limits and allowlist, and no build or prune removes its image while
// it is being created. If Create fails, it leaves nothing behind.
// If a sandbox could have widened harness.yaml, the error matches [ErrPolicyNotApproved].
func (c *Client) Create(ctx context.Context, options CreateOptions) (id string, err error) {
	p, err := c.prepare(ctx, options, 1)
	if err != nil {
		return "", err
	}
	defer p.packed.Close()
	created, err := c.createFrom(ctx, p, p.creation)
	if err != nil {
		p.release()
		return "", err
	}
	created.preparation = p
	// From here on, the sandbox and its services are what protects their images.
	p.background.Go(p.releaseImages)
	c.report(ctx, created.Created, p)
	if err := c.startCompanions(ctx, created); err != nil {
		created.release()
		return "", err
	}
	c.created.add(created)
	return created.Sandbox.ID, nil
}

// createFrom makes one of the sandboxes of a preparation. The caller must release the result.
func (c *Client) createFrom(ctx context.Context, p *preparation, creation lifecycle.Creation) (_ *createdSandbox, err error) {
	creation.Labels = maps.Clone(creation.Labels)
	creation.Labels[sandbox.LabelID] = backend.NewID()
	created := &createdSandbox{client: c, host: p.host}
	defer func() {
		if err != nil {
			created.release()
		}
	}()
	if p.options.WaitForMemory {
		if err := c.waitForMemory(ctx, creation.Spec, created); err != nil {
			return nil, err
		}
		// During the wait, the same version may have been built again.
		if err := c.ensureImages(ctx, p.images, &creation.Spec); err != nil {
			return nil, err
		}
	}
	if created.Created, err = lifecycle.Create(ctx, c.backend, creation); err != nil {
		return nil, err
	}
	c.recordWriter(created.Sandbox.ID, creation.Mounts)
	if created.LacksGit {
		c.warnOfMissingGit(ctx, created.Sandbox, creation.Spec)
	}
	return created, nil
}

// startCompanions removes a new sandbox if its services cannot be started, or if the caller has given up on it.
func (c *Client) startCompanions(ctx context.Context, created *createdSandbox) error {
	err := lifecycle.StartCompanions(ctx, c.backend, created.Sandbox)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.warn(c.remover(created.host, c.Rules()).Finish(context.WithoutCancel(ctx), created.Sandbox, nil).Err)
	}
	return err
}

// admission reports false if the back end cannot measure its memory.
func (c *Client) admission(host backend.Host, spec backend.Spec, count int) (*lifecycle.Admission, bool) {
	meter, canMeasure := c.backend.(backend.MemoryMeter)
	need := backend.MemoryNeed(spec.Limits.MemoryBytes)
	for _, service := range spec.Services {
		need += service.Limits.MemoryBytes
	}
	return &lifecycle.Admission{
		Store: c.backend, Meter: meter, Host: host, Project: c.Project(), ID: spec.Labels[sandbox.LabelID],
		Need: min(need, host.MemoryBytes) * int64(count),
	}, canMeasure
}

func (c *Client) waitForMemory(ctx context.Context, spec backend.Spec, created *createdSandbox) error {
	admission, canMeasure := c.admission(created.host, spec, 1)
	if !canMeasure {
		return failure.New(errors.ErrUnsupported, "the free memory cannot be measured here, so it cannot be waited for")
	}
	var once sync.Once
	created.admission = admission
	err := admission.Wait(ctx, func(memory backend.Memory) {
		once.Do(func() { c.notifyf(Info, "Waiting for %s of memory; %s", units.Memory(admission.Need), memory) })
	})
	if errors.Is(err, engine.ErrNoCgroups) {
		return fmt.Errorf("--wait cannot be used here, because %w", err)
	}
	return err
}

func (c *Client) warnOfLackOfMemory(ctx context.Context, p *preparation, count int) {
	admission, canMeasure := c.admission(p.host, p.creation.Spec, count)
	if !canMeasure {
		return
	}
	what := "one more sandbox"
	if count > 1 {
		what = fmt.Sprintf("%d more sandboxes", count)
	}
	switch memory, fits, err := admission.Check(ctx); {
	case errors.Is(err, engine.ErrNoCgroups):
	case err != nil:
		c.warn(fmt.Errorf("the engine's free memory is not known: %w", err))
	case !fits:
		c.notifyf(Warning, "the engine lacks the memory for %s (%s); %s. --wait would wait for it.", what, units.Memory(admission.Need), memory)
	}
}

// report tells the caller what is wrong with a new sandbox or its image.
func (c *Client) report(ctx context.Context, created backend.Created, p *preparation) {
	// Only a sandbox with a terminal has to wait for the check of its image, because an agent may take over the screen.
	warnIfStale := func() { c.warnOfStaleImages(ctx, p.freshness) }
	if p.options.Terminal {
		warnIfStale()
	} else {
		p.background.Go(warnIfStale)
	}
	c.notes(created.Notes)
	// A sandbox with a checkout is told of this at its end, with the report on its work.
	if runtime := created.Sandbox.IsolatedBy; runtime != "" && p.creation.Checkout == nil {
		if len(p.creation.Mounts) == 0 {
			c.notifyf(Warning, "the runtime %s may drop all of this sandbox's files when it stops. Work is safe in a volume, as with --clone.", runtime)
		} else {
			c.notifyf(Note, "the runtime %s may drop this sandbox's files outside its mounts when it stops.", runtime)
		}
	}
	c.checkDiskLimitOfNew(ctx, created.Sandbox, p.options)
	for _, problem := range created.Problems {
		c.notify(Notice{Level: Warning, Text: "in this sandbox, " + problem.Detail + ".", Advice: "To fix it, " + problem.Fix})
	}
	// Any other sandbox gets this hint when its command has failed, and saves the time of looking until then.
	isRoot := !slices.ContainsFunc([]string{p.creation.User, p.creation.Image.User}, func(user string) bool { return !account.IsRoot(user) })
	if !isRoot && (p.options.Terminal || p.options.Detached) {
		c.hintAtSudo(ctx, created.Sandbox.ID)
	}
}

func (c *Client) hintAtSudo(ctx context.Context, id string) {
	if api, isDocker := c.dockerAPI(); isDocker && docker.SudoIsBlocked(ctx, api, id) {
		c.notify(Notice{
			Level: Hint, Text: "the image has sudo, which cannot work, because sandboxes run with no-new-privileges.",
			Advice: "To allow it, give run --security-opt no-new-privileges=false, or set sandboxes.no-new-privileges " +
				"to false in harness.yaml. Set it to true to hide this hint.",
		})
	}
}
