package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/limits"
)

type engineSite struct {
	api     client.APIClient
	project string
	last    map[string]sample
}

// OnEngine may run a script in the sandboxes of a project, which makes them in use for a moment. The project may be empty.
func OnEngine(api client.APIClient, project string) Site {
	return engineSite{api: api, project: project, last: map[string]sample{}}
}

func (e engineSite) snapshot() Site {
	e.api = engine.Snapshot(e.api)
	return e
}

func (e engineSite) Survey(ctx context.Context, query backend.Query) (Survey, error) {
	read, err := containers.Read(ctx, e.api, query)
	machine := Machine{Host: read.Host.Summary(), Name: read.Host.Name, Product: "engine " + read.Host.ServerVersion, Engine: read.Host}
	return Survey{Machine: machine, Marks: read.Marks, Sandboxes: read.Sandboxes}, err
}

// Sample includes the use of each sandbox's sidecars.
func (e engineSite) Sample(ctx context.Context, survey Survey) []Use {
	withSidecars := slices.Clone(survey.Sandboxes)
	for _, s := range survey.Sandboxes {
		withSidecars = append(withSidecars, s.Sidecars...)
	}
	all := e.sampleEach(ctx, survey.Engine, withSidecars)
	uses, rest := all[:len(survey.Sandboxes)], all[len(survey.Sandboxes):]
	for i, s := range survey.Sandboxes {
		for range s.Sidecars {
			uses[i], rest = uses[i].Add(rest[0]), rest[1:]
		}
	}
	return uses
}

func (e engineSite) sampleEach(ctx context.Context, host engine.Host, sandboxes []containers.Sandbox) []Use {
	all := engine.Map(e.api, sandboxes, func(s containers.Sandbox) (stats container.StatsResponse) {
		if s.Running() && host.CheckMeasures() == nil {
			stats, _ = engine.Stats(ctx, e.api, s.ID)
		}
		return stats
	})
	// Only a sandbox that has come near its memory limit can have had a new process killed.
	var suspects []containers.Sandbox
	samples := make([]sample, len(sandboxes))
	for i, s := range sandboxes {
		before, seen := e.last[s.ID]
		samples[i] = sample{engine.CountersOf(all[i]), s.Started}
		if s.IsolatedBy != "" {
			// The host counts the runtime's own threads.
			samples[i].PIDs = 0
		}
		samples[i].MemoryKill = s.OOMKilled || before.MemoryKill && before.started.Equal(s.Started)
		nearLimit := all[i].MemoryStats.MaxUsage >= all[i].MemoryStats.Limit/10*9
		if !samples[i].MemoryKill && (!seen || nearLimit) {
			suspects = append(suspects, s)
		}
	}
	killed, earlier := MemoryKills(ctx, e.api, host, e.project, suspects), maps.Clone(e.last)
	clear(e.last)
	uses := make([]Use, len(sandboxes))
	for i, s := range sandboxes {
		samples[i].MemoryKill = samples[i].MemoryKill || killed[s.ID]
		uses[i], e.last[s.ID] = useOf(s.Facts(), earlier[s.ID], samples[i]), samples[i]
	}
	return uses
}

func (e engineSite) capacity(ctx context.Context, options MeterOptions, reading Reading) Capacity {
	defaults, defaultsErr := limits.ReadDefaults(ctx, e.api, options.Project)
	memory, memoryErr := measureRoom(ctx, e.api, reading.Engine, reading.Uses)
	if err := cmp.Or(defaultsErr, memoryErr); err != nil {
		return Capacity{Err: err}
	}
	each := backend.MemoryNeed(defaults.Caps[limits.Memory])
	return Capacity{Sandboxes: memory.Free() / each, BytesEach: each, Memory: memory}
}
