package commands

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// freshnessPatience is how long run waits for the check of its image.
// Only the first reading of a very large context takes longer.
const freshnessPatience = 3 * time.Second

// freshnessCheck compares an image with its inputs while the sandbox is being made.
type freshnessCheck struct {
	reference string
	cancel    context.CancelFunc
	done      chan struct{}
	result    images.Comparison
	err       error
}

func (r *runner) startFreshnessCheck(ctx context.Context, reference, name string) *freshnessCheck {
	ctx, cancel := context.WithCancel(ctx)
	check := &freshnessCheck{reference: reference, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(check.done)
		check.result, check.err = images.Check(ctx, r.api, r.cfg.ImageProject(), name)
	}()
	return check
}

// stop gives the check a moment to save the hashes that it has, so that the next one goes on from there.
func (c *freshnessCheck) stop() {
	if c == nil {
		return
	}
	c.cancel()
	select {
	case <-c.done:
	case <-time.After(time.Second):
	}
}

// warnBeside warns as soon as the check has its answer, and returns a function that waits for that.
// Only a sandbox with a terminal has to wait before it starts, since an agent may take over the screen.
func (r *runner) warnBeside(ctx context.Context) (wait func()) {
	var warning sync.WaitGroup
	warning.Go(func() { r.warnIfStale(ctx) })
	if r.options.tty {
		warning.Wait()
	}
	return warning.Wait
}

func (r *runner) warnIfStale(ctx context.Context) {
	check := r.freshness
	if check == nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(freshnessPatience):
		r.notef("Note: the freshness of %s is not known, because its files are still being read.", check.reference)
		return
	case <-check.done:
	}
	switch {
	case check.err != nil:
		r.notef("Note: the freshness of %s is not known: %s", check.reference, text.Joined(check.err))
	case check.result.Freshness.Stale():
		r.notef("Warning: %s is stale. It was %s", check.reference, check.result)
		r.notef("  To build it first: docker harness run --build")
	case check.result.Freshness != images.UpToDate:
		r.notef("Note: the freshness of %s is not known. It was %s", check.reference, check.result)
	}
}

// buildUnlessFresh is run --build.
func (r *runner) buildUnlessFresh(ctx context.Context, reference, name string) error {
	if name == "" {
		return fmt.Errorf("--build is for the project's own images, and the project does not build %s", reference)
	}
	result, err := images.Check(ctx, r.api, r.cfg.ImageProject(), name)
	switch {
	case err != nil:
		r.notef("Building %s, whose freshness is not known: %s", reference, text.Joined(err))
	case result.Freshness == images.UpToDate:
		return nil
	case result.Freshness == images.Missing:
		r.notef("Building %s, which is not built yet", reference)
	default:
		r.notef("Building %s, which was %s", reference, result)
	}
	built, err := r.buildAndPrune(ctx, r.cfg, r.api, buildOptions{BuildOptions: images.BuildOptions{Names: []string{name}}})
	if _, failed := errors.AsType[images.BuildError](err); failed || len(built) == 0 {
		return err
	}
	// An old image that could not be removed is no reason not to run the new one.
	if !errors.Is(err, errReported) {
		r.warn(err)
	}
	return nil
}
