package harness

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/internal/workspace/clone"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

// preparation is all that is checked, read and claimed once, however many sandboxes are then created from it.
type preparation struct {
	client   *Client
	options  CreateOptions
	creation lifecycle.Creation
	host     backend.Host
	// images are the sandbox's image, and then those of its services.
	images []chosenImage
	// packed is the repository, if the sandboxes get a checkout. Close it when they have been created.
	packed *clone.Package

	imageClaims marks.Set
	freshness   []*freshnessCheck
	// background is work that goes on while the sandboxes start.
	background sync.WaitGroup
}

// prepare gets ready to create a number of sandboxes. The caller must release the result.
func (c *Client) prepare(ctx context.Context, options CreateOptions, count int) (_ *preparation, err error) {
	p := &preparation{client: c, options: options}
	if p.creation, err = c.creation(options, count); err != nil {
		return nil, err
	}
	if p.images, err = c.chooseImages(options.Image, p.creation.Services); err != nil {
		return nil, err
	}
	if err := p.prepareForCluster(); err != nil {
		return nil, err
	}
	if err := c.checkPolicy(ctx); err != nil {
		return nil, err
	}

	// Space is freed before anything is written. Without an image, it may be possible to measure it only later.
	space := spaceRequest{wait: options.WaitForMemory}
	for _, image := range p.images {
		space.images = append(space.images, image.reference)
	}
	floorErr := c.checkFloor(ctx, space)
	if floorErr != nil && !errors.Is(floorErr, errSpaceUnknown) {
		return nil, floorErr
	}

	defer func() {
		if err != nil {
			p.release()
		}
	}()
	if !options.Build {
		p.freshness = c.startFreshnessChecks(ctx, p.images)
	} else if err := c.buildUnlessFresh(ctx, p.images); err != nil {
		return nil, err
	}
	defaults, err := p.readAndClaim(ctx)
	if err = cmp.Or(err, defaults.Check(options.Limits)); err != nil {
		return nil, err
	}
	c.notes(defaults.Notes)
	p.setLimits(defaults)
	if err := c.ensureImages(ctx, p.images, &p.creation.Spec); err != nil {
		return nil, err
	}
	if floorErr != nil || c.project.Disk.MinFreeBytes == nil {
		if err := c.requireSpace(ctx, space); err != nil {
			return nil, err
		}
	}
	// The repository is packed before a wait for memory, so that the sandbox gets it as it was when it was asked for.
	if p.packed, err = c.addWorkspace(ctx, &p.creation.Spec, options.Clone); err != nil {
		return nil, err
	}
	if !options.WaitForMemory {
		c.warnOfLackOfMemory(ctx, p, count)
	}
	return p, nil
}

// readAndClaim reads the host and the project's limits. Meanwhile it records the project's rules, and claims the images.
func (p *preparation) readAndClaim(ctx context.Context) (limits.Defaults, error) {
	c := p.client
	var defaults limits.Defaults
	var group errgroup.Group
	group.Go(func() error { c.noteEndedWriters(ctx); return nil })
	group.Go(func() (err error) { defaults, p.host, err = c.readDefaults(ctx); return err })
	group.Go(func() (err error) {
		p.imageClaims, err = c.claimImages(ctx, p.images, p.creation.Proxy != nil)
		return err
	})
	group.Go(func() error {
		err := c.Register(ctx)
		if err == nil && len(ownImages(p.images)) > 0 {
			c.warn(c.recordCheckout(ctx))
		}
		return err
	})
	err := group.Wait()
	return defaults, err
}

// defaultServiceLimits apply where neither a service nor its project has a limit, so that no service is without one.
var defaultServiceLimits = sandbox.Limits{NanoCPUs: 2 * units.NanoPerCPU, MemoryBytes: 1 << 30, PIDs: 1024}

func (p *preparation) setLimits(defaults limits.Defaults) {
	caps := defaults.Caps
	project, fallback := caps.Limits(), defaultServiceLimits
	if p.client.onCluster() {
		fallback.PIDs = 0
	}
	for i, service := range p.creation.Services {
		own := service.Limits
		p.creation.Services[i].Limits = p.host.Enforced(sandbox.Limits{
			NanoCPUs:    min(cmp.Or(own.NanoCPUs, project.NanoCPUs, fallback.NanoCPUs), cmp.Or(p.host.NanoCPUs, math.MaxInt64)),
			MemoryBytes: min(cmp.Or(own.MemoryBytes, project.MemoryBytes, fallback.MemoryBytes), cmp.Or(p.host.MemoryBytes, math.MaxInt64)),
			PIDs:        cmp.Or(own.PIDs, project.PIDs, fallback.PIDs),
		})
	}
	maps.Copy(caps, p.options.ownLimits())
	p.client.warn(defaults.CheckEnforced(caps))
	p.creation.Limits = p.host.Enforced(caps.Limits())
}

func (p *preparation) releaseImages() {
	p.client.warn(p.client.backend.RemoveMarks(context.Background(), p.imageClaims...))
	p.imageClaims = nil
}

// release waits for the work in the background, and gives up every claim. It does nothing if p is nil.
func (p *preparation) release() {
	if p == nil {
		return
	}
	p.background.Wait()
	p.releaseImages()
	for _, check := range p.freshness {
		check.stop()
	}
}
