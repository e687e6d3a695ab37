package footprint

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/sandbox"
)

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
		// After a failure, every volume counts as unreadable.
		measured, _ := engine.MeasureVolumes(ctx, r.api)
		for _, v := range measured {
			if h, ours := holders[v.Name]; ours && v.UsageData != nil && v.UsageData.Size >= 0 {
				t.add(h.name, v.UsageData.Size, h.goes && v.UsageData.RefCount <= 1)
				t.unreadable--
			}
		}
	}
	return []storage.Usage{t.usage("volumes", pruneCommand)}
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
