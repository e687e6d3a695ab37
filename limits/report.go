package limits

import (
	"context"
	"maps"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Report is a project's caps beside those that its sandboxes have.
type Report struct {
	Defaults

	Sandboxes []Sandbox
}

// Sandbox is the caps of one sandbox.
type Sandbox struct {
	ID      string
	Name    string
	Running bool
	Caps    Caps
	// ByName are the resources that were set or lifted on this very sandbox. Apply leaves them alone.
	ByName []Resource
	// Over are the other resources in which it is uncapped or above the project's cap.
	Over []Resource
	// Err is why its caps are unknown.
	Err error
}

// Read reports on the project's sandboxes.
func Read(ctx context.Context, api client.APIClient, project Project) (Report, error) {
	survey, err := containers.Read(ctx, api, backend.Query{Project: project.Name})
	if err != nil {
		return Report{}, err
	}
	report := Report{Defaults: defaultsOf(project, survey)}
	for _, s := range survey.Sandboxes {
		report.Sandboxes = append(report.Sandboxes, describe(s, report.Defaults, survey.Host))
	}
	return report, nil
}

func describe(s containers.Sandbox, defaults Defaults, host engine.Host) Sandbox {
	row := Sandbox{ID: s.ID, Name: s.Name, Running: s.Running()}
	if s.Details == nil {
		row.Err = s.Unreadable
		return row
	}
	row.Caps = Of(s.Details.HostConfig.Resources)
	pins, reach := pinned(s), maps.Clone(row.Caps)
	if swap := s.Details.HostConfig.MemorySwap; host.SwapLimit && swap != 0 {
		reach[Memory] = max(swap, 0)
	}
	for _, r := range Resources() {
		if _, byName := pins[r]; byName {
			row.ByName = append(row.ByName, r)
		} else if limit := defaults.Caps[r]; limit > 0 && !s.ImageGone && (reach[r] == 0 || reach[r] > limit) {
			row.Over = append(row.Over, r)
		}
	}
	return row
}

// Committed adds up the caps of the sandboxes that run, and counts those that have none.
func (r Report) Committed(resource Resource) (sum int64, uncapped int) {
	for _, s := range r.Sandboxes {
		if s.Running {
			sum += s.Caps[resource]
			if s.Caps[resource] == 0 {
				uncapped++
			}
		}
	}
	return sum, uncapped
}
