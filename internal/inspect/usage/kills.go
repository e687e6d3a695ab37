package usage

import (
	"context"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/sandbox"
)

// reportsKillsLate is true of Engine 20.10, which records a memory kill only when the container stops.
func reportsKillsLate(api client.APIClient) bool {
	return versions.LessThan(api.ClientVersion(), "1.43")
}

// MemoryKills returns the IDs of the sandboxes in which a process was killed for lack of memory.
// It runs a script only in those of project, since an exec makes a sandbox in use for a moment.
func MemoryKills(
	ctx context.Context, api client.APIClient, host engine.Host, project string, sandboxes []containers.Sandbox,
) map[string]bool {
	killed := map[string]bool{}
	var unsure []containers.Sandbox
	for _, s := range sandboxes {
		killed[s.ID] = s.OOMKilled
		if !s.OOMKilled && s.State == sandbox.StateRunning && s.Limits.MemoryBytes > 0 {
			unsure = append(unsure, s)
		}
	}
	if !reportsKillsLate(api) || len(unsure) == 0 {
		return killed
	}
	// The engine remembers only its last 256 events, and reading the cgroup's counter needs a shell, so both are tried.
	recent := recentKills(ctx, api, host)
	mayExec := engine.ExecAllowance(api)
	found := engine.Map(api, unsure, func(s containers.Sandbox) bool {
		return recent[s.ID] || s.BelongsTo(project) && mayExec() && countsKill(ctx, api, s)
	})
	for i, yes := range found {
		killed[unsure[i].ID] = yes
	}
	return killed
}

func recentKills(ctx context.Context, api client.APIClient, host engine.Host) map[string]bool {
	killed, _ := engine.Do(ctx, func(ctx context.Context) (map[string]bool, error) {
		killed := map[string]bool{}
		stream := api.Events(ctx, client.EventsListOptions{
			Since: "1", Until: host.Now().Format(time.RFC3339Nano),
			Filters: client.Filters{}.Add("event", string(events.ActionOOM)),
		})
		for {
			select {
			case message := <-stream.Messages:
				killed[message.Actor.ID] = true
			case err := <-stream.Err:
				return killed, err
			}
		}
	})
	return killed
}

var killCounter = lazy.Regexp(`(?m)^oom_kill [1-9]`)

func countsKill(ctx context.Context, api client.APIClient, s containers.Sandbox) bool {
	const script = "cd /sys/fs/cgroup; cat memory.events memory/memory.oom_control 2>/dev/null; true"
	out, _ := engine.Script{Text: script}.Output(ctx, api, s.ID)
	return killCounter().MatchString(out)
}
