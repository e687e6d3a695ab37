// Package doctor finds what would break a night of agent runs, and says how to fix each thing.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/units"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
)

// Status is how a check came out.
type Status string

// The statuses.
const (
	OK   Status = "ok"
	Info Status = "info"
	Warn Status = "warn"
	Fail Status = "fail"
	Skip Status = "skip"
)

// Result is a check's status with its evidence. Every warning and failure has a Fix.
type Result struct {
	Name   string
	Status Status
	Detail string
	Fix    string
	// Group is the heading that it is shown under.
	Group string `json:"-"`
}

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
		for result := range runChecks(ctx, newExam(ctx, api, options).checks()) {
			if !yield(result) {
				return
			}
		}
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
		for _, result := range results {
			go result()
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
	ctx, cancel := context.WithTimeout(ctx, deadline)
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
	case <-ctx.Done():
		return unreadable(fmt.Errorf("no result within %s", units.Duration(deadline)))
	}
}

func ok(format string, args ...any) Result {
	return Result{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func info(format string, args ...any) Result {
	return Result{Status: Info, Detail: fmt.Sprintf(format, args...)}
}

func warn(format string, args ...any) Result {
	return Result{Status: Warn, Detail: fmt.Sprintf(format, args...)}
}

func fail(format string, args ...any) Result {
	return Result{Status: Fail, Detail: fmt.Sprintf(format, args...)}
}

func skip(format string, args ...any) Result {
	return Result{Status: Skip, Detail: fmt.Sprintf(format, args...)}
}

func (r Result) fix(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// unreadable is the result of a check that could not get its facts.
func unreadable(err error) Result {
	return warn("could not be checked: %v", err).fix("run doctor again; if this stays, look at the engine's log")
}
