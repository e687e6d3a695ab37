// Package footprint adds up the disk that a project takes on its engine.
package footprint

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/api/types/volume"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/build/layers"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/internal/lifecycle"
	"github.com/docker-harness/docker-harness/sandbox"
)

const pruneCommand = "docker harness prune"

type reader struct {
	api      client.APIClient
	survey   containers.Survey
	verdicts map[string]sandbox.Verdict
	// going holds the IDs of the sandboxes that a prune would remove now.
	going map[string]bool
}

// Read returns the categories in a fixed order. One that cannot be read has no size, and is marked partial.
func Read(ctx context.Context, api client.APIClient, project images.Project, policy sandbox.Rules) ([]storage.Usage, engine.Host, error) {
	api = engine.Snapshot(api)
	survey, err := containers.Read(ctx, api, backend.Query{Project: project.Name})
	if err != nil {
		return nil, survey.Host, err
	}
	r := reader{api: api, survey: survey, verdicts: map[string]sandbox.Verdict{}, going: map[string]bool{}}
	for _, s := range survey.Sandboxes {
		r.verdicts[s.ID] = sandbox.Judge(s.Facts(), policy, survey.Host.Now()).Verdict
		r.going[s.ID] = lifecycle.PlanPrune(s.Facts(), policy, survey.Host.Now()).Action == lifecycle.Remove
	}
	var parts [5][]storage.Usage
	var group sync.WaitGroup
	for i, read := range []func() []storage.Usage{
		func() []storage.Usage {
			return r.images(ctx, project, images.Policy{MinAge: policy.MinAge, Without: r.going})
		},
		func() []storage.Usage { return r.writableLayers(ctx) },
		func() []storage.Usage { return r.volumes(ctx) },
		r.logs,
		func() []storage.Usage { return r.buildCache(ctx) },
	} {
		group.Go(func() { parts[i] = read() })
	}
	group.Wait()
	return slices.Concat(parts[:]...), survey.Host, context.Cause(ctx)
}

// tally gathers one category.
type tally struct {
	items      []storage.Item
	freeable   int64
	unreadable int
}

func (t *tally) add(name string, bytes int64, goes bool) {
	t.items = append(t.items, storage.Item{Name: name, Bytes: bytes})
	if goes {
		t.freeable += bytes
	}
}

// usage closes the tally. command frees it, and is empty for a category that nothing frees.
func (t *tally) usage(category storage.Category, command string) storage.Usage {
	u := storage.Usage{Category: category, Cleanability: storage.Safe, Command: command, Partial: t.unreadable > 0, Unreadable: t.unreadable}
	if command == "" {
		u.Cleanability = storage.None
	}
	known := len(t.items) > 0 || t.unreadable == 0
	largest, total := storage.Largest(t.items)
	if u.Items = largest; known {
		u.Bytes, u.CleanableBytes = &total, &t.freeable
	}
	return u
}

// images gives a shared layer to the image that is most needed.
func (r reader) images(ctx context.Context, project images.Project, policy images.Policy) []storage.Usage {
	var current, old tally
	listed, err := images.List(ctx, r.api, project, policy)
	var ids []string
	for _, image := range listed {
		ids = append(ids, image.ID)
	}
	ledger, ledgerErr := layers.Read(ctx, r.api, ids)
	if err != nil || ledgerErr != nil {
		listed, current.unreadable, old.unreadable = nil, 1, 1
	}
	for _, verdict := range []images.Verdict{images.Current, images.InUse, images.Kept, images.Superseded, images.Dangling} {
		for _, image := range listed {
			switch {
			case image.Verdict != verdict:
			case verdict == images.Current:
				current.add(image.Title(), ledger.Claim(image.ID), false)
			default:
				old.add(image.Title(), ledger.Claim(image.ID), false)
				if verdict.Removable() {
					old.freeable += ledger.Release(image.ID)
				}
			}
		}
	}
	return []storage.Usage{current.usage("current-images", ""), old.usage("old-images", pruneCommand)}
}

func (r reader) writableLayers(ctx context.Context) []storage.Usage {
	sizes := engine.Map(r.api, r.survey.Sandboxes, func(s containers.Sandbox) *int64 {
		details, err := engine.InspectSized(ctx, r.api, s.ID)
		if err != nil {
			return nil
		}
		return engine.WritableBytes(details)
	})
	var all []storage.Usage
	for _, verdict := range []sandbox.Verdict{sandbox.InUse, sandbox.Kept, sandbox.Recent, sandbox.LeftOver} {
		var t tally
		for i, s := range r.survey.Sandboxes {
			if r.verdicts[s.ID] == verdict && sizes[i] == nil {
				t.unreadable++
			} else if r.verdicts[s.ID] == verdict {
				t.add(s.Name, *sizes[i], r.going[s.ID])
			}
		}
		all = append(all, t.usage(storage.Category(verdict+"-sandboxes"), map[sandbox.Verdict]string{sandbox.LeftOver: pruneCommand}[verdict]))
	}
	return all
}

func (r reader) volumes(ctx context.Context) []storage.Usage {
	type holder struct {
		name string
		goes bool
	}
	holders := map[string]holder{}
	for _, s := range r.survey.Sandboxes {
		for _, m := range s.Mounts {
			if m.Type == sandbox.MountVolume && slices.Contains(engine.AnonymousVolumes(s.Details), m.Source) {
				holders[m.Source] = holder{s.Name + ":" + m.Destination, r.going[s.ID]}
			} else if m.Type == sandbox.MountVolume {
				holders[m.Source] = holder{name: m.Source}
			}
		}
	}
	t := tally{unreadable: len(holders)}
	// The engine can only walk all its volumes or none, so it is not asked without need.
	if len(holders) > 0 {
		for _, v := range r.measureVolumes(ctx) {
			if h, ours := holders[v.Name]; ours && v.UsageData != nil && v.UsageData.Size >= 0 {
				t.add(h.name, v.UsageData.Size, h.goes && v.UsageData.RefCount <= 1)
				t.unreadable--
			}
		}
	}
	return []storage.Usage{t.usage("volumes", pruneCommand)}
}

// measureVolumes tries again, because the engine fails if something goes during its walk or another walk is under way.
func (r reader) measureVolumes(ctx context.Context) []volume.Volume {
	for try := 1; ; try++ {
		result, err := engine.Call(engine.Slow(ctx), r.api.DiskUsage, client.DiskUsageOptions{Volumes: true, Verbose: true})
		if _, silent := errors.AsType[engine.TimeoutError](err); err == nil || silent || try == 4 || parallel.Sleep(ctx, 500*time.Millisecond) != nil {
			return result.Volumes.Items
		}
	}
}

// logs can be measured only by reading the engine's own directory, since its API has no figure for them.
func (r reader) logs() []storage.Usage {
	var t tally
	local := r.survey.Host.IsLocal(r.api)
	for _, s := range r.survey.Sandboxes {
		if s.Details != nil && s.Started.IsZero() {
			continue
		}
		var files []string
		if local && s.Details != nil {
			dir := filepath.Join(r.survey.Host.DockerRootDir, "containers", s.ID)
			rotated, _ := filepath.Glob(filepath.Join(dir, "*-json.log*"))
			compact, _ := filepath.Glob(filepath.Join(dir, "local-logs", "*"))
			files = slices.Concat(rotated, compact)
		}
		if len(files) == 0 {
			t.unreadable++
			continue
		}
		var bytes int64
		for _, name := range files {
			if info, err := os.Stat(name); err == nil {
				bytes += info.Size()
			}
		}
		t.add(s.Name, bytes, r.going[s.ID])
	}
	return []storage.Usage{t.usage("logs", pruneCommand)}
}

// buildCache leaves out the records that an image holds too, which are counted there.
func (r reader) buildCache(ctx context.Context) []storage.Usage {
	var t tally
	cache, err := images.ReadCache(ctx, r.api)
	if err != nil {
		t.unreadable++
	}
	for _, record := range cache.Records {
		if !record.Shared {
			t.add(record.Description, record.Bytes, false)
		}
	}
	t.freeable = cache.FreeableBytes
	usage := t.usage("build-cache", pruneCommand+" --build-cache")
	usage.Cleanability = storage.Confirm
	return []storage.Usage{usage}
}
