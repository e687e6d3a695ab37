package dashboard

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/sandbox"
)

// screen is a dashboard for the project "shop" on an engine in memory. It takes the place of Bubble Tea's loop.
// It runs inside synctest, so waiting takes no real time.
type screen struct {
	t   *testing.T
	api *dockertest.Engine
	dir string
	// commands are the arguments of each of the plugin's commands that was given the terminal.
	commands []string

	model    *model
	messages chan tea.Msg
}

// onScreen runs a test with an open dashboard. arrange adds what is on the engine before it opens.
func onScreen(t *testing.T, arrange, test func(*screen)) {
	for _, name := range []string{"HARNESS_PROJECT", "HARNESS_VERSION", "HARNESS_REGISTRY"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "DOCKER_CONFIG"} {
		t.Setenv(name, t.TempDir())
	}
	synctest.Test(t, func(t *testing.T) {
		s := &screen{t: t, api: dockertest.New(), dir: t.TempDir(), messages: make(chan tea.Msg)}
		s.configure("sandboxes: {keep-failed: 24h}")
		arrange(s)
		p, err := project.Load(project.Options{Dir: s.dir})
		assert.NilError(t, err)
		live := newSource(t.Context(), Options{API: s.api, Project: p, Command: s.recordCommand})
		first := live.withClient(live.Project)
		s.model = newModel(live, first)
		s.model.Update(tea.WindowSizeMsg{Width: 160, Height: 80})
		go live.follow(first, s.send)
		test(s.wait())
	})
}

func (s *screen) configure(settings string) {
	s.t.Helper()
	assert.NilError(s.t, os.WriteFile(filepath.Join(s.dir, "harness.yaml"), []byte("project: shop\n"+settings), 0o644))
}

func (s *screen) recordCommand(args ...string) *exec.Cmd {
	s.commands = append(s.commands, strings.Join(args, " "))
	return &exec.Cmd{}
}

func (s *screen) send(msg tea.Msg) {
	select {
	case s.messages <- msg:
	case <-s.t.Context().Done():
	}
}

func (s *screen) start(cmd tea.Cmd) {
	if cmd != nil {
		go func() { s.send(cmd()) }()
	}
}

func (s *screen) update(msg tea.Msg) {
	if batch, ok := msg.(tea.BatchMsg); ok {
		for _, cmd := range batch {
			s.start(cmd)
		}
		return
	}
	_, cmd := s.model.Update(msg)
	s.start(cmd)
}

// wait handles messages for long enough that every action and the refresh after it are done.
func (s *screen) wait() *screen {
	for end := time.After(2 * sampleInterval); ; {
		select {
		case msg := <-s.messages:
			s.update(msg)
		case <-end:
			return s
		}
	}
}

// press takes the names of special keys, or else text to type.
func (s *screen) press(keys ...string) *screen {
	special := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab}
	for _, key := range keys {
		if code, ok := special[key]; ok {
			s.update(tea.KeyPressMsg{Code: code})
			continue
		}
		for _, r := range key {
			s.update(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
	return s.wait()
}

// pick selects a sandbox with the filter.
func (s *screen) pick(name string) *screen {
	s.t.Helper()
	return s.press("1", "esc", "/", name, "enter").shows("▶ " + name)
}

func (s *screen) text() string { return ansi.Strip(s.model.View().Content) }

func (s *screen) shows(parts ...string) *screen {
	s.t.Helper()
	for _, part := range parts {
		assert.Assert(s.t, strings.Contains(s.text(), part), "no %q in:\n%s", part, s.text())
	}
	return s
}

func (s *screen) omits(part string) *screen {
	s.t.Helper()
	assert.Assert(s.t, !strings.Contains(s.text(), part), "%q in:\n%s", part, s.text())
	return s
}

func (s *screen) hasOnly(containers ...string) {
	s.t.Helper()
	assert.DeepEqual(s.t, s.api.ContainerNames(), containers)
}

// add adds a sandbox that was created three hours ago. It belongs to the project, unless spec has labels.
func (s *screen) add(spec dockertest.Container) {
	spec.Created = time.Now().Add(-3 * time.Hour)
	spec.Finished = spec.Created
	if spec.Labels == nil {
		spec.Labels = map[string]string{sandbox.LabelProject: "shop"}
	}
	s.api.AddContainer(spec)
}

func (s *screen) startContainer(name string) {
	s.t.Helper()
	_, err := s.api.ContainerStart(s.t.Context(), name, client.ContainerStartOptions{})
	assert.NilError(s.t, err)
}

func noSandboxes(*screen) {}

// fourSandboxes adds one that is in use, one that is kept, one that is left over, and one of another project.
func fourSandboxes(s *screen) {
	s.add(dockertest.Container{Name: "busy"})
	s.add(dockertest.Container{Name: "crashed", State: container.StateExited, ExitCode: 3})
	s.add(dockertest.Container{Name: "done", State: container.StateExited})
	s.add(dockertest.Container{Name: "theirs", Labels: map[string]string{sandbox.LabelProject: "blog"}})
}
