package companion

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Need says whether a companion's sandbox still needs it.
type Need int

// The needs.
const (
	// Needed is for a sandbox that is running or about to start, and for the files of a stopped companion.
	Needed Need = iota
	// SandboxStopped means that the companion is still running although its sandbox has stopped since it started.
	SandboxStopped
	SandboxGone
)

// OfProject lists the companions of a project's sandboxes.
func OfProject(ctx context.Context, api client.APIClient, project string) ([]Companion, error) {
	return list(ctx, api, labelProject+"="+project)
}

// Need asks the engine about the companion's sandbox. With an error, it is Needed.
func (c Companion) Need(ctx context.Context, api client.APIClient) (Need, error) {
	need, _, err := c.judge(ctx, api)
	return need, err
}

// judge is Need. With SandboxStopped, it also returns when the companion was started.
func (c Companion) judge(ctx context.Context, api client.APIClient) (need Need, started time.Time, err error) {
	served, err := engine.Inspect(ctx, api, c.SandboxID)
	if errdefs.IsNotFound(err) {
		return SandboxGone, started, nil
	}
	if err != nil || served.State.Running || !c.Running() {
		return Needed, started, err
	}
	if started, err = c.lastStart(ctx, api); started.IsZero() {
		return Needed, started, err
	}
	// A time that cannot be read is zero, as that of a sandbox which has not run yet is.
	if finished, _ := time.Parse(time.RFC3339Nano, served.State.FinishedAt); finished.After(started) {
		return SandboxStopped, started, nil
	}
	return Needed, started, nil
}

// lastStart is zero if the companion is gone, or if the time cannot be read.
func (c Companion) lastStart(ctx context.Context, api client.APIClient) (time.Time, error) {
	own, err := engine.Inspect(ctx, api, c.ID)
	if err != nil {
		return time.Time{}, engine.IgnoreNotFound(err)
	}
	started, _ := time.Parse(time.RFC3339Nano, own.State.StartedAt)
	return started, nil
}

// StopIfUnneeded stops the companion if its sandbox has stopped or is gone, and reports whether that was so.
func (c Companion) StopIfUnneeded(ctx context.Context, api client.APIClient) (bool, error) {
	need, judged, err := c.judge(ctx, api)
	if need == Needed {
		return false, err
	}
	if err := c.Stop(ctx, api); err != nil || need == SandboxGone {
		return true, err
	}
	// A stop cannot name the run that it is meant for. If someone has started the companion afresh meanwhile,
	// to start its sandbox again, the stop may have ended that run, and has to be undone.
	ctx = context.WithoutCancel(ctx)
	if started, err := c.lastStart(ctx, api); !started.After(judged) {
		return true, err
	}
	return false, engine.IgnoreNotFound(c.launch(ctx, api))
}

// Volume is a volume that was made for a service.
type Volume struct{ Name, SandboxID string }

// UnusedVolumes lists the volumes of a project's services that have outlasted their service.
func UnusedVolumes(ctx context.Context, api client.APIClient, project string) ([]Volume, error) {
	filters := engine.Labelled(labelProject+"="+project).Add("dangling", "true")
	listed, err := engine.Call(ctx, api.VolumeList, client.VolumeListOptions{Filters: filters})
	if err != nil {
		return nil, fmt.Errorf("listing volumes: %w", err)
	}
	var volumes []Volume
	for _, v := range listed.Items {
		if id := v.Labels[labelSandbox]; id != "" {
			volumes = append(volumes, Volume{Name: v.Name, SandboxID: id})
		}
	}
	return volumes, nil
}

// SandboxIsGone asks the engine about the sandbox that the volume's service was for.
func (v Volume) SandboxIsGone(ctx context.Context, api client.APIClient) (bool, error) {
	_, err := engine.Inspect(ctx, api, v.SandboxID)
	return errdefs.IsNotFound(err), engine.IgnoreNotFound(err)
}
