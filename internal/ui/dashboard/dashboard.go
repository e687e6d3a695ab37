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

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
)

// Project is a project's settings, as the commands resolve them.
type Project struct {
	Policy sandbox.Policy
	Prune  prune.Options
	Limits limits.Project
	Doctor doctor.Options
	// References are the project's current images, and Image is the one that the next run would start.
	References   []string
	Image        string
	EnvFor       func(role string) []string
	Allow        egress.Policy
	StoragePaths map[string]storage.Category
	Refusals     egress.Store
	// Source says where the value of a key came from.
	Source func(key string) string
}

// Options are what the dashboard works with.
type Options struct {
	API client.APIClient
	// Project is called again for each reading and each action, since harness.yaml may change while the dashboard is open.
	Project func() (Project, error)
	// Command returns one of the plugin's own commands, for those that need the terminal to themselves.
	Command func(args ...string) *exec.Cmd
}

// ErrInterrupted is Run's error after Ctrl-C.
var ErrInterrupted = tea.ErrInterrupted

// Run shows the dashboard until the user leaves it.
func Run(ctx context.Context, options Options) error {
	project, err := options.Project()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	live := &source{Options: options, ctx: ctx, wake: make(chan struct{}, 1)}
	// Nothing on the screen moves faster, and each frame costs a wake-up.
	program := tea.NewProgram(newModel(live, project), tea.WithFPS(30))
	go live.follow(project, program.Send)
	_, err = program.Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return ErrInterrupted
	}
	return err
}
