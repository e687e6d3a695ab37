package containers

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// policyStartWindow is how long after its own start an engine may take to start the containers with a restart policy.
const policyStartWindow = time.Minute

// startedByEngine reports whether a container's last start came from its restart policy when the engine started.
// The engine counts no restart then, so the time has to show it. The default bridge network is as old as the engine's
// process. If that cannot be read, a person may have started the container, and the answer is no.
func startedByEngine(ctx context.Context, api client.APIClient, s Sandbox) bool {
	if s.Details.HostConfig.RestartPolicy.IsNone() || s.Finished.IsZero() {
		return false
	}
	bridge, err := engine.CallOn(ctx, api.NetworkInspect, "bridge", client.NetworkInspectOptions{})
	if err != nil {
		return false
	}
	engineStarted := bridge.Network.Created
	sinceEngineStart := s.Started.Sub(engineStarted)
	// After a crash, the engine dates the end of the earlier run while it starts up, just before it makes the bridge.
	return sinceEngineStart >= 0 && sinceEngineStart < policyStartWindow && s.Finished.Before(engineStarted)
}

// ReadLastOutput sets LastOutput if the verdict may depend on it. The sandbox's marks must have been applied.
func ReadLastOutput(ctx context.Context, api client.APIClient, s *backend.Sandbox, now time.Time) {
	if !s.Inspected || !s.SeemsAbandoned(now) {
		return
	}
	line, err := Logs(ctx, api, *s, client.ContainerLogsOptions{Tail: "1", Timestamps: true})
	switch {
	// Some log drivers keep nothing that could be read, and a sandbox that has just gone is found to be so later.
	case errdefs.IsNotImplemented(err), errdefs.IsNotFound(err), errdefs.IsConflict(err):
	case err != nil:
		s.Unreadable = fmt.Errorf("reading its log: %w", err)
	default:
		written, _, _ := strings.Cut(line, " ")
		s.LastOutput, _ = time.Parse(time.RFC3339Nano, written)
	}
}
