// Package dashboard is the full-screen view of a project. It changes things only through the same
// client as the commands.
//
// All work with the engine happens in a tea.Cmd, outside the loop that handles keys.
package dashboard

import (
	"context"
	"errors"
	"os/signal"
	"strings"
	"syscall"

	tea "charm.land/bubbletea/v2"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/project"
)

// loadedProject is the project's settings as they were last read, with a client that follows them.
type loadedProject struct {
	*project.Project

	client *harness.Client
}

// Options are what the dashboard works with.
type Options struct {
	// Either API or Cluster is set.
	API     client.APIClient
	Cluster backend.Cluster
	// Project is reloaded before each refresh and each action, because harness.yaml may change meanwhile.
	Project  *project.Project
	Terminal Terminal
}

// ErrInterrupted is Run's error after Ctrl-C.
var ErrInterrupted = tea.ErrInterrupted

// Run shows the dashboard until the user leaves it.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	live := newSource(ctx, options)
	first := live.withClient(live.Project)
	// Nothing on the screen moves faster, and each frame uses some CPU.
	program := tea.NewProgram(newModel(live, first), tea.WithFPS(30))
	go live.follow(first, program.Send)
	// Bubble Tea ends for SIGINT and SIGTERM, but would draw on a closed terminal for ever.
	open, stopListening := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stopListening()
	defer context.AfterFunc(open, program.Quit)()
	_, err := program.Run()
	cancel()
	live.awaitHelpers()
	if errors.Is(err, tea.ErrInterrupted) {
		return ErrInterrupted
	}
	return err
}

func (s *source) withClient(p *project.Project) loadedProject {
	return loadedProject{Project: p, client: harness.New(p, s.newBackend(), harness.Options{})}
}

// clientWithNotices returns a client that adds its remarks to lines, for a page that shows them.
func (s *source) clientWithNotices(p loadedProject, lines *[]string) *harness.Client {
	return harness.New(p.Project, s.newBackend(), noticesTo(lines))
}

func noticesTo(lines *[]string) harness.Options {
	return harness.Options{Notify: func(n harness.Notice) {
		*lines = append(*lines, paint(warning, strings.TrimSpace(n.String()+" "+n.Advice)))
	}}
}

// reload reads the project's settings as they are now.
func (s *source) reload() (loadedProject, error) {
	p, err := s.Project.Reload()
	if err != nil {
		return loadedProject{}, err
	}
	return s.withClient(p), nil
}
