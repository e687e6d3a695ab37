package sandbox

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// Sandbox is the facts that a verdict rests on.
type Sandbox struct {
	ID     string
	Name   string
	Labels map[string]string
	// Sidecars are the containers that another runtime runs beside it.
	Sidecars []Sandbox
	Runtime  Runtime
	Image    string
	ImageID  string
	Outdated bool
	State    container.ContainerState

	Created  time.Time
	Started  time.Time
	Finished time.Time
	ExitCode int
	// Restarted is set when its last start was its restart policy's doing.
	Restarted bool
	// StopTimeout is how long the engine lets it shut down.
	StopTimeout time.Duration

	Owner owner.Status
	Execs int
	Marks marks.Set
	// Starting is set between the moments in which run creates and starts it.
	Starting bool
	// Visited is set while a shell is open in a copy of it.
	Visited bool
	// Quiet is set if it was watched, and neither logs nor computes.
	Quiet bool

	// ImageGone is set when nothing is left to show that its labels are its own.
	ImageGone bool
	// Unreadable is why some of these facts are missing.
	Unreadable error
	// Details is nil if the container could not be inspected.
	Details *container.InspectResponse

	container string
}

// Project is whose it is.
func (s Sandbox) Project() string { return s.Labels[LabelProject] }

// Role is what it is for.
func (s Sandbox) Role() string { return s.Labels[LabelRole] }

// Run is the group that it belongs to.
func (s Sandbox) Run() string { return s.Labels[LabelRun] }

// Title describes its work.
func (s Sandbox) Title() string { return s.Labels[LabelTitle] }

// Of reports whether project may change it.
func (s Sandbox) Of(project string) bool { return s.Runtime == "" && s.Project() == project }

// Changeable says why project may only read it, if that is so.
func (s Sandbox) Changeable(project string) error {
	if s.Of(project) {
		return nil
	}
	if s.Runtime != "" {
		return fmt.Errorf("%s manages it, so it is only ever read here; %s", s.Runtime, s.howToDelete())
	}
	return fmt.Errorf("it is only ever read here, as it belongs to project %s: act on it from %s", s.Project(), cmp.Or(s.Labels[LabelWorkdir], "that project's directory"))
}

// Running is also true of a paused or restarting sandbox.
func (s Sandbox) Running() bool {
	return s.State == container.StateRunning || s.State == container.StatePaused || s.State == container.StateRestarting
}

// Exited reports whether ExitCode means something. A sandbox that could not start has a code too.
func (s Sandbox) Exited() bool {
	return s.Details != nil && !s.Running() && (!s.Finished.IsZero() || s.ExitCode != 0)
}

// OOMKilled reports whether the engine saw something in it killed for memory.
func (s Sandbox) OOMKilled() bool { return s.Details != nil && s.Details.State.OOMKilled }

// RemovesItself reports whether it was created with --rm, so that a stop is also its removal.
func (s Sandbox) RemovesItself() bool { return s.Details != nil && s.Details.HostConfig.AutoRemove }

// Mounts lists its volumes and bind mounts.
func (s Sandbox) Mounts() []container.MountPoint {
	if s.Details == nil {
		return nil
	}
	return s.Details.Mounts
}

// EnvNames lists its variables without their values.
func (s Sandbox) EnvNames() []string {
	names := []string{}
	if s.Details != nil {
		for _, variable := range s.Details.Config.Env {
			name, _, _ := strings.Cut(variable, "=")
			names = append(names, name)
		}
	}
	return names
}

// NewMark starts a mark on it.
func (s Sandbox) NewMark(kind marks.Kind) marks.Mark {
	return marks.Mark{Kind: kind, Project: s.Project(), Sandbox: s.ID, Fields: map[marks.Field]string{}}
}

func fromSummary(c container.Summary) Sandbox {
	s := Sandbox{
		ID: c.ID, Labels: c.Labels, Runtime: runtimeOf(c.Labels),
		Image: c.Image, ImageID: c.ImageID, State: c.State, Created: time.Unix(c.Created, 0),
	}
	s.name(engine.Name(c))
	return s
}

func (s *Sandbox) fill(c *container.InspectResponse) error {
	s.Details = c
	s.Labels = c.Config.Labels
	s.name(strings.TrimPrefix(c.Name, "/"))
	s.Image = c.Config.Image
	s.State = c.State.Status
	s.ExitCode = c.State.ExitCode
	s.Restarted = c.RestartCount > 0
	s.StopTimeout = 10 * time.Second
	if seconds := c.Config.StopTimeout; seconds != nil && *seconds >= 0 {
		s.StopTimeout = time.Duration(*seconds) * time.Second
	}
	for field, value := range map[*time.Time]string{&s.Created: c.Created, &s.Started: c.State.StartedAt, &s.Finished: c.State.FinishedAt} {
		var err error
		if *field, err = time.Parse(time.RFC3339Nano, value); err != nil {
			return err
		}
	}
	return nil
}
