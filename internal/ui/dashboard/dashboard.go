// Package dashboard is the full-screen view of a project. It calls what the commands call, and judges nothing itself.
//
// All work with the engine happens in commands, off the loop that handles keys.
package dashboard

import (
	"context"
	"errors"
	"os/exec"

	tea "charm.land/bubbletea/v2"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/project"
)

// view is the project as it was last read, with a client that follows those settings.
type view struct {
	*project.Project

	client *harness.Client
}

// Options are what the dashboard works with.
type Options struct {
	API client.APIClient
	// Project is read again for each reading and each action, because harness.yaml may change while the dashboard is open.
	Project *project.Project
	// Command returns one of the plugin's own commands, for those that need the terminal to themselves.
	Command func(args ...string) *exec.Cmd
}

// ErrInterrupted is Run's error after Ctrl-C.
var ErrInterrupted = tea.ErrInterrupted

// Run shows the dashboard until the user leaves it.
func Run(ctx context.Context, options Options) error {
	// The dashboard stays with the project that it was opened for.
	options.Project = options.Project.Pinned()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	live := &source{Options: options, ctx: ctx, wake: make(chan struct{}, 1)}
	first := live.viewOf(options.Project)
	// Nothing on the screen moves faster, and each frame costs a wake-up.
	program := tea.NewProgram(newModel(live, first), tea.WithFPS(30))
	go live.follow(first, program.Send)
	_, err := program.Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return ErrInterrupted
	}
	return err
}

func (s *source) viewOf(p *project.Project) view {
	return view{Project: p, client: harness.New(p, docker.New(s.API), harness.Options{})}
}

// reload reads the project's settings as they are now.
func (s *source) reload() (view, error) {
	p, err := s.Project.Reload()
	if err != nil {
		return view{}, err
	}
	return s.viewOf(p), nil
}
