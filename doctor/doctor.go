// Package doctor finds what would break a night of agent runs, and says how to fix each thing.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
)

// Options describe the project to examine.
type Options struct {
	// ConfigFile is the path of harness.yaml, if there is one.
	ConfigFile string
	// ConfigErr is why the configuration could not be read. Only the engine is examined then.
	ConfigErr error
	// ClientErr is why there is no client.
	ClientErr error

	// BuildErr is why a build of the images, made just before, failed.
	BuildErr error

	// Policy names the project and its images, and says what a prune would spare.
	Policy prune.Options
	// Caps are the configured ones.
	Caps limits.Caps
	// Root is the project's directory.
	Root string
	// User is whom sandboxes run as: "host", NAME or UID:GID. If it is empty, they run as their image's user.
	User string
	// Parallel is how many sandboxes run at once, or zero.
	Parallel int
	// Env names the variables that sandboxes are given, and RoleEnv the fewer that some roles are.
	Env     []string
	RoleEnv map[string][]string
	Probes  []Probe
	// Allow is the allow-list, and nil for an open network. ProxyImage is its proxy's image.
	Allow      []string
	ProxyImage string

	// ProbeImages are images to start a short-lived container from. The first that exists and has a shell is used.
	ProbeImages []string
	// NoProbe starts no container, and contacts nothing but the engine.
	NoProbe bool
}

// check is one named examination.
type check struct {
	name  string
	group string
	// needs are earlier checks, which must neither fail nor be skipped.
	needs    []string
	deadline time.Duration
	run      func(context.Context) Result
}

const defaultDeadline = time.Minute

// Run starts every check at once, and yields their results in a fixed order. api may be nil if options.ClientErr says why.
func Run(ctx context.Context, api client.APIClient, options Options) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		runChecks(ctx, newExam(ctx, api, options).checks())(yield)
	}
}

func runChecks(ctx context.Context, checks []check) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		results := map[string]func() Result{}
		for _, c := range checks {
			results[c.name] = sync.OnceValue(func() Result {
				result := c.runAfter(ctx, results)
				result.Name, result.Group = c.name, c.group
				return result
			})
		}
		// It returns only when each check has, so that none is cut off before it has removed its container.
		var running sync.WaitGroup
		defer running.Wait()
		for _, result := range results {
			running.Go(func() { result() })
		}
		for _, c := range checks {
			if result := results[c.name](); ctx.Err() != nil || !yield(result) {
				return
			}
		}
	}
}

func (c check) runAfter(ctx context.Context, results map[string]func() Result) Result {
	for _, need := range c.needs {
		switch earlier := results[need](); earlier.Status {
		case Fail:
			return skip("needs %s, which failed", need)
		case Skip:
			return skip("%s", earlier.Detail)
		case OK, Info, Warn:
		}
	}
	deadline := c.deadline
	if deadline == 0 {
		deadline = defaultDeadline
	}
	late := time.After(deadline)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan Result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fail("the check crashed: %v", cause).fix("this is a bug in docker harness: please report it")
			}
		}()
		done <- c.run(ctx)
	}()
	select {
	case result := <-done:
		return result
	case <-late:
		return unreadable(fmt.Errorf("no result within %s", units.Duration(deadline)))
	}
}
