package dashboard

import (
	"errors"
	"io"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Terminal has the actions that need the terminal to themselves. The dashboard is hidden until they return.
type Terminal struct {
	Shell func(id string) error
	// Attach returns when the user has detached, or the sandbox's command has ended.
	// A sandbox is interactive if it has a terminal that takes input.
	Attach func(id string, interactive bool) error
	Build  func() error
}

// ErrQuit is the error of an action in the terminal during which the process was asked to end. It closes the dashboard.
var ErrQuit = errors.New("asked to quit")

// terminalAction is a tea.ExecCommand that uses the process's own streams.
type terminalAction func() error

func (a terminalAction) Run() error        { return a() }
func (terminalAction) SetStdin(io.Reader)  {}
func (terminalAction) SetStdout(io.Writer) {}
func (terminalAction) SetStderr(io.Writer) {}

// inTerminal hides the dashboard while an action runs. The status line then has done, or the error after subject.
func (s *source) inTerminal(subject, done string, action terminalAction) tea.Cmd {
	return s.handOver(action, func(err error) tea.Msg {
		switch {
		case errors.Is(err, ErrQuit):
			return tea.Quit()
		case err != nil:
			return statusMsg{text: subject + ": " + text.ErrorOnOneLine(err), failed: true}
		}
		return statusMsg{text: done}
	})
}

func (s *source) shell(e entry) tea.Cmd {
	return s.inTerminal("The shell in "+e.Name, "Left the shell in "+e.Name, func() error { return s.Terminal.Shell(e.ID) })
}

func (s *source) build() tea.Cmd {
	return s.inTerminal("The build", "Built the images", s.Terminal.Build)
}

func (m *model) attach(e entry) tea.Cmd {
	if e.State != sandbox.StateRunning {
		m.status = statusMsg{text: e.Name + " is " + string(e.State) + ", so nothing can attach to it. Press o for its log."}
		return nil
	}
	interactive := e.Terminal && e.OpenStdin
	return m.source.inTerminal(e.Name, "Back from "+e.Name, func() error { return m.source.Terminal.Attach(e.ID, interactive) })
}
