package doctor

import (
	"context"
	"sync"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/engine"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
)

// exam is what the checks of one run share.
type exam struct {
	Options

	// api is a snapshot, so that the checks read the engine once between them.
	api client.APIClient

	survey func() (sandbox.Survey, error)
	caps   func() (limits.Report, error)
}

func newExam(ctx context.Context, api client.APIClient, options Options) *exam {
	e := &exam{Options: options, api: engine.Snapshot(api)}
	project := options.Policy.Project.Name
	e.survey = sync.OnceValues(func() (sandbox.Survey, error) { return sandbox.Read(ctx, e.api, sandbox.Query{Project: project}) })
	e.caps = sync.OnceValues(func() (limits.Report, error) {
		return limits.Read(ctx, e.api, limits.Project{Name: project, Configured: options.Caps})
	})
	return e
}

// checks lists every check in the order in which they are shown.
func (e *exam) checks() []check {
	const setup, images, disk, sandboxes = "Setup", "Images", "Disk", "Sandboxes"
	needsEngine, needsBoth := []string{"engine"}, []string{"config", "engine"}
	checks := []check{
		{name: "config", group: setup, run: e.checkConfig},
		{name: "engine", group: setup, run: e.checkEngine},
		{name: "buildkit", group: setup, needs: needsEngine, run: e.checkBuildKit},
	}
	for _, spec := range e.Policy.Project.Images {
		checks = append(checks, check{name: "image/" + spec.Name, group: images, needs: needsBoth, run: with(e.checkImage, spec)})
	}
	return append(checks,
		check{name: "old-images", group: disk, needs: needsBoth, run: e.checkOldImages},
		check{name: "build-cache", group: disk, needs: []string{"buildkit"}, run: e.checkBuildCache},
		check{name: "left-overs", group: sandboxes, needs: needsBoth, run: e.checkLeftOvers},
		check{name: "limits", group: sandboxes, needs: needsBoth, run: e.checkLimits},
	)
}

func with[T any](run func(context.Context, T) Result, subject T) func(context.Context) Result {
	return func(ctx context.Context) Result { return run(ctx, subject) }
}
