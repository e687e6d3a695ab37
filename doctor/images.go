package doctor

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/helper"
	"github.com/docker-harness/docker-harness/internal/text"
	"github.com/docker-harness/docker-harness/internal/units"
	"github.com/docker-harness/docker-harness/prune"
)

// largeCache is how much a prune of the build cache must free before it is worth a warning.
const largeCache = 10e9

func (e *exam) checkImage(ctx context.Context, spec images.Spec) Result {
	reference := e.Policy.Project.Reference(spec)
	freshness, err := images.Compare(ctx, e.api, e.Policy.Project, spec.Name)
	_, badFile := errors.AsType[*fs.PathError](err)
	switch {
	case badFile, errors.Is(err, images.ErrCircle):
		return fail("%v", err).fix("correct images.%s in harness.yaml, or its Dockerfile", spec.Name)
	case e.BuildErr != nil && e.failedToBuild(spec.Name):
		return fail("the build failed: %s", text.Joined(e.BuildErr)).fix("correct the cause, then: docker harness images build %s", spec.Name)
	case err != nil:
		return unreadable(err)
	case freshness == images.Missing:
		return fail("%s is %s", reference, freshness).fix("docker harness images build %s", spec.Name)
	case freshness != images.UpToDate:
		return warn("%s was %s", reference, freshness).fix("docker harness images build %s", spec.Name)
	}
	return ok("%s matches its Dockerfile and args", reference)
}

// failedToBuild is true of every image if the build could not even start.
func (e *exam) failedToBuild(name string) bool {
	failures, ok := errors.AsType[images.BuildError](e.BuildErr)
	return ok && failures[name] != nil || errors.Is(e.BuildErr, images.ErrNotStarted)
}

func (e *exam) checkOldImages(ctx context.Context) Result {
	options := e.Policy
	options.SkipSandboxes = true
	plan, err := prune.NewPlan(ctx, e.api, options)
	if err != nil {
		return unreadable(err)
	}
	plan.Measure(ctx)
	var names []string
	for _, item := range plan.Items() {
		if item.Pending() {
			names = append(names, item.Name)
		}
	}
	if len(names) == 0 {
		return ok("no superseded or dangling images")
	}
	result := warn("%s that nothing needs: %s", text.Count(len(names), "image"), text.Some(names))
	if freed, known := prune.Freed(plan.Items()); known {
		result.Detail += "; a prune would free " + units.Disk(freed)
	}
	return result.fix("docker harness images prune")
}

func (e *exam) checkBuildCache(ctx context.Context) Result {
	cache, err := images.ReadCache(ctx, e.api)
	if err != nil {
		return unreadable(err)
	}
	if cache.FreeableBytes == 0 {
		return ok("%s in all, of which a prune would free nothing", units.Disk(cache.Bytes))
	}
	// At least, because on the containerd store BuildKit also calls an intermediate stage shared with an image.
	result := info("%s in all, of which a prune would free at least %s", units.Disk(cache.Bytes), units.Disk(cache.FreeableBytes))
	switch {
	case cache.FreeableBytes < largeCache/10:
		return result
	case cache.FreeableBytes >= largeCache:
		result.Status = Warn
	}
	return result.fix("docker harness prune --build-cache")
}

// checkTools looks into a container that is never started, so the image needs no shell.
func (e *exam) checkTools(ctx context.Context, spec images.Spec) (result Result) {
	if e.NoProbe {
		return skip("%v", errNoProbe)
	}
	project := e.Policy.Project
	reference := project.Reference(spec)
	id, remove, err := helper.NewContainer(project.Name, "doctor").Create(ctx, e.api,
		container.Config{Image: reference, Entrypoint: []string{"never-run"}}, container.HostConfig{})
	if err != nil {
		return unreadable(err)
	}
	defer func() {
		if err := remove(); err != nil {
			result = unreadable(err)
		}
	}()
	details, err := engine.Inspect(ctx, e.api, id)
	if err != nil {
		return unreadable(err)
	}
	var missing []string
	for _, program := range spec.Requires {
		path, err := engine.FindProgram(ctx, e.api, details, program)
		if err != nil {
			return unreadable(err)
		}
		if path == "" {
			missing = append(missing, program)
		}
	}
	if len(missing) > 0 {
		return fail("%s lacks %s", reference, strings.Join(missing, ", ")).fix("install it in %s and run docker harness images build %s, or take it out of images.%[2]s.requires", spec.Dockerfile, spec.Name)
	}
	return ok("%s has %s", reference, strings.Join(spec.Requires, ", "))
}
