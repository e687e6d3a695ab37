package doctor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/inspect/probe"
	"github.com/docker-harness/docker-harness/limits"
)

// exam is what the checks of one run share.
type exam struct {
	Options

	// api is a snapshot, so that the checks read the engine once between them.
	api client.APIClient

	survey func() (containers.Survey, error)
	caps   func() (limits.Report, error)
	probe  func() (probe.Reading, error)
}

var errNoProbe = errors.New("--no-probe is given")

func newExam(ctx context.Context, api client.APIClient, options Options) *exam {
	e := &exam{Options: options, api: engine.Snapshot(api)}
	project := limits.Project{Name: options.Policy.Project.Name, Configured: options.Caps}
	e.survey = sync.OnceValues(func() (containers.Survey, error) {
		return containers.Read(ctx, e.api, backend.Query{Project: project.Name})
	})
	e.caps = sync.OnceValues(func() (limits.Report, error) { return limits.Read(ctx, e.api, project) })
	e.probe = sync.OnceValues(func() (probe.Reading, error) {
		if e.NoProbe {
			return probe.Reading{}, errNoProbe
		}
		defaults, err := limits.ReadDefaults(ctx, e.api, project)
		if err != nil {
			return probe.Reading{}, err
		}
		return probe.Run(ctx, e.api, project.Name, e.ProbeImages, defaults.Caps)
	})
	return e
}

// running lists the sandboxes that run and could be inspected.
func (e *exam) running() ([]containers.Sandbox, error) {
	survey, err := e.survey()
	return slices.DeleteFunc(slices.Clone(survey.Sandboxes), func(s containers.Sandbox) bool { return !s.Running() || s.Details == nil }), err
}

// checks lists every check in the order in which they are shown.
func (e *exam) checks() []check {
	const setup, images, disk, sandboxes, safety, services = "Setup", "Images", "Disk", "Sandboxes", "Safety", "Services"
	config, both := []string{"config"}, []string{"config", "engine"}
	checks := []check{
		{name: "config", group: setup, run: e.checkConfig},
		{name: "engine", group: setup, run: e.checkEngine},
		{name: "buildkit", group: setup, needs: []string{"engine"}, run: e.checkBuildKit},
		{name: "project", group: setup, needs: both, run: e.checkProject},
		{name: "submodules", group: setup, needs: config, run: e.checkSubmodules},
	}
	if e.ConfigErr == nil && len(e.Policy.Project.Names()) == 0 && len(e.ProbeImages) == 0 {
		checks = append(checks, check{name: "image", group: images, needs: both, run: e.checkAnyImage})
	}
	for _, spec := range e.Policy.Project.Images {
		if spec.Embedded != "" {
			continue
		}
		name := "image/" + spec.Name
		checks = append(checks, check{name: name, group: images, needs: both, run: with(e.checkImage, spec)})
		if len(spec.Requires) > 0 {
			checks = append(checks, check{name: name + "/tools", group: images, needs: []string{name}, run: with(e.checkTools, spec)})
		}
	}
	checks = append(checks,
		check{name: "old-images", group: disk, needs: []string{"project"}, run: e.checkOldImages},
		check{name: "renamed", group: disk, needs: []string{"project"}, run: e.checkRenamed},
		check{name: "build-cache", group: disk, needs: []string{"buildkit"}, run: e.checkBuildCache},
		check{name: "disk", group: disk, needs: both, run: e.checkDisk},
		check{name: "left-overs", group: sandboxes, needs: both, run: e.checkLeftOvers},
		check{name: "user", group: sandboxes, needs: both, run: e.checkUser},
		check{name: "limits", group: sandboxes, needs: both, run: e.checkLimits},
		check{name: "capacity", group: sandboxes, needs: both, run: e.checkCapacity},
		check{name: "oom", group: sandboxes, needs: both, run: e.checkMemoryKills},
		check{name: "logs", group: sandboxes, needs: both, run: e.checkLogs},
		check{name: "env", group: safety, needs: both, run: e.checkEnv},
		check{name: "network", group: safety, needs: both, run: e.checkNetwork},
		check{name: "confinement", group: safety, needs: both, run: e.checkConfinement},
	)
	for _, p := range e.Probes {
		checks = append(checks, check{name: "probe/" + p.Name, group: services, needs: config, run: with(e.checkService, p)})
	}
	return checks
}

func with[T any](run func(context.Context, T) Result, subject T) func(context.Context) Result {
	return func(ctx context.Context) Result { return run(ctx, subject) }
}
