// Package containers reads Docker's containers as sandboxes.
package containers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/startup"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Sandbox is a sandbox together with Docker's own description of it, for the features that only Docker has.
type Sandbox struct {
	backend.Sandbox

	// Details is nil if the container could not be inspected.
	Details *container.InspectResponse
	// Sidecars are the containers that the sandbox's manager runs beside it.
	Sidecars []Sandbox
}

// defaultStopTimeout is Docker's.
const defaultStopTimeout = 10 * time.Second

// NetworkPrefix starts the name of each network that enforces an allowlist.
const NetworkPrefix = "harness-net-"

// NetworkName is the name of the network that enforces the allowlist of the sandbox with these labels.
func NetworkName(labels map[string]string) string { return NetworkPrefix + labels[sandbox.LabelID] }

func fromSummary(c container.Summary) backend.Sandbox {
	s := backend.Sandbox{Sandbox: sandbox.Sandbox{
		ID: c.ID, Labels: c.Labels, Manager: managerOf(c.Labels),
		Image: c.Image, ImageID: c.ImageID, State: sandbox.State(c.State), Created: time.Unix(c.Created, 0),
	}}
	setName(&s, engine.Name(c))
	return s
}

// Inspect reads the facts that a listing lacks, except for marks. The error of a removed sandbox is sandbox.ErrGone.
// If the container can be inspected but some fact cannot be read, there is no error, and Unreadable is set.
func Inspect(ctx context.Context, api client.APIClient, listed backend.Sandbox, withSize bool) (Sandbox, error) {
	s, inspect := Sandbox{Sandbox: listed}, engine.Inspect
	if withSize {
		inspect = engine.InspectSized
	}
	details, err := inspect(ctx, api, s.ID)
	if errdefs.IsNotFound(err) {
		return s, sandbox.ErrGone
	}
	if err != nil {
		return s, fmt.Errorf("inspecting it: %w", err)
	}
	if s.WritableBytes, s.LogBytes = nil, nil; withSize {
		s.WritableBytes, s.LogBytes = engine.WritableBytes(details), engine.LogBytes(ctx, api, details)
	}
	if err := s.setDetails(details); err != nil {
		s.Unreadable = fmt.Errorf("inspecting it: %w", err)
		return s, nil
	}
	s.Restarted = s.Restarted || startedByEngine(ctx, api, s)
	startup.ReadEnding(ctx, api, &s.Sandbox)
	execs, err := engine.Execs(ctx, api, details)
	if s.Execs = len(execs); err != nil {
		s.Unreadable = fmt.Errorf("inspecting its execs: %w", err)
	}
	return s, nil
}

// FindQuickly reads a sandbox that the client created with a single request, and leaves out what needs more.
// For any other name, and after any failure, it reports false: only a listing can tell what that is.
func FindQuickly(ctx context.Context, api client.APIClient, name string) (s Sandbox, found bool) {
	// The name becomes part of a URL.
	if strings.Contains(name, "/") {
		return s, false
	}
	s, err := InspectSettings(ctx, api, name)
	return s, err == nil && s.CreatedByClient() && s.Project() != ""
}

// InspectSettings reads what a single request says about a container, which need not be a sandbox.
func InspectSettings(ctx context.Context, api client.APIClient, name string) (s Sandbox, _ error) {
	details, err := engine.Inspect(ctx, api, name)
	if err != nil {
		return s, err
	}
	s.ID, s.ImageID, s.Manager = details.ID, details.Image, managerOf(details.Config.Labels)
	err = s.setDetails(details)
	return s, err
}

func (s *Sandbox) setDetails(c *container.InspectResponse) error {
	s.Details, s.Inspected = c, true
	s.SetLabels(c.Config.Labels)
	s.Image, s.Terminal, s.OpenStdin, s.Ports = c.Config.Image, c.Config.Tty, c.Config.OpenStdin, ownPorts(c)
	setName(&s.Sandbox, strings.TrimPrefix(c.Name, "/"))
	s.SetEnv(c.Config.Env)

	s.State, s.ExitCode, s.OOMKilled = sandbox.State(c.State.Status), c.State.ExitCode, c.State.OOMKilled
	if engine.HasOwnKernel(c.HostConfig.Runtime) {
		s.IsolatedBy = c.HostConfig.Runtime
	}
	s.Restarted, s.AutoRemove = c.RestartCount > 0, c.HostConfig.AutoRemove
	s.StopTimeout, s.NeverKilled = defaultStopTimeout, false
	if seconds := c.Config.StopTimeout; seconds != nil && *seconds < 0 {
		s.NeverKilled = true
	} else if seconds != nil {
		s.StopTimeout = time.Duration(*seconds) * time.Second
	}

	s.Limits = LimitsOf(c.HostConfig.Resources)
	s.Limits.DiskBytes = s.DiskLimit().Bytes
	s.HasAllowlist = string(c.HostConfig.NetworkMode) == NetworkName(s.Labels)
	s.AnonymousVolumes, s.PossiblyAnonymousVolumes = engine.AnonymousVolumes(c), engine.PossiblyAnonymousVolumes(c)
	if s.LayerDirs = nil; c.GraphDriver != nil && c.GraphDriver.Name == "overlay2" {
		s.LayerDirs = append([]string{c.GraphDriver.Data["UpperDir"]}, strings.Split(c.GraphDriver.Data["LowerDir"], ":")...)
	}
	s.Mounts = make([]sandbox.Mount, len(c.Mounts))
	for i, m := range c.Mounts {
		s.Mounts[i] = sandbox.Mount{
			Type: sandbox.MountType(m.Type), Source: cmp.Or(m.Name, m.Source), Destination: m.Destination, ReadOnly: !m.RW,
		}
	}

	parse := func(field *time.Time, written string) (err error) {
		*field, err = time.Parse(time.RFC3339Nano, written)
		return err
	}
	return cmp.Or(parse(&s.Created, c.Created), parse(&s.Started, c.State.StartedAt), parse(&s.Finished, c.State.FinishedAt))
}
