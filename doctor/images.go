package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/prune"
)

// largeCache is how much a prune of the build cache must free before it is worth a warning.
const largeCache = 10e9

// checkAnyImage is run in place of the checks of images, for a project that neither builds nor names one.
func (e *exam) checkAnyImage(context.Context) Result {
	result := warn("the project has nothing to run: it builds no image, and sandboxes.image names none")
	// An orchestrator brings its own images, and uses the project only for its sandboxes.
	if survey, err := e.survey(); err == nil && len(survey.Sandboxes) > 0 {
		result = info("the project has no image for docker harness run; its sandboxes are made by something else")
	}
	return result.fix("docker harness init AGENT (claude, codex, opencode or gemini), add a Dockerfile, or set sandboxes.image in harness.yaml")
}

func (e *exam) checkImage(ctx context.Context, spec images.Spec) Result {
	result := e.checkFreshness(ctx, spec)
	for _, hint := range images.Hints(e.Policy.Project) {
		if hint.Image != spec.Name {
			continue
		}
		if result.Detail += "; " + hint.String(); result.Status == OK {
			result.Status, result.Fix = Info, fmt.Sprintf("write %s in place of %s in %s", hint.Sibling, hint.Reference, spec.Dockerfile)
		}
	}
	return result
}

func (e *exam) checkFreshness(ctx context.Context, spec images.Spec) Result {
	reference, build := e.Policy.Project.Reference(spec), "docker harness images build "+spec.Name
	comparison, err := images.Check(ctx, e.api, e.Policy.Project, spec.Name)
	_, badFile := errors.AsType[*fs.PathError](err)
	badContext := errors.Is(err, images.ErrUnreadableContext)
	switch freshness := comparison.Freshness; {
	case badFile && !badContext, errors.Is(err, images.ErrCircle):
		return fail("%v", err).fix("correct images.%s in harness.yaml, or its Dockerfile", spec.Name)
	case e.BuildErr != nil && e.failedToBuild(spec.Name):
		return fail("the build failed: %s", text.Joined(e.BuildErr)).fix("correct the cause, then: %s", build)
	case badContext:
		return warn("the freshness of %s is not known: %v", reference, err).fix("make those files readable, or list them in .dockerignore")
	case err != nil:
		return unreadable(err)
	case freshness == images.Missing:
		return fail("%s is %s", reference, freshness).fix("%s", build)
	case freshness.Stale():
		return warn("%s is stale: it was %s", reference, comparison).fix("%s", build)
	case freshness == images.BuiltElsewhere:
		return warn("%s was %s", reference, comparison).fix("%s", build)
	case freshness != images.UpToDate:
		return info("the freshness of %s is not known: it was %s", reference, comparison).fix("%s", build)
	}
	return ok("%s matches its Dockerfile, args, files and parent images", reference)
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
