package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	narrowSettings = "sandboxes: {image: 'agent:1', env: [KEY]}\nnetwork: {allow: [api.example.com]}\n"
	widerSettings  = "sandboxes: {image: 'agent:1', env: [KEY, SECRET]}\nnetwork: {allow: [api.example.com, new.example.com]}\n"
)

var withWorkspace = CreateOptions{Command: sleep, Volumes: []string{".:/workspace"}, Detached: true}

// newShopWithOwnState has a state directory that no other test has used.
func newShopWithOwnState(t *testing.T, b backend.Backend, harnessYAML string) shop {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	return newShop(t, b, harnessYAML)
}

// nextCommand opens the project again, in one of its directories.
func (s shop) nextCommand(dir string) shop {
	s.Helper()
	p, err := project.Load(project.Options{Dir: filepath.Join(s.dir, dir)})
	assert.NilError(s, err)
	s.Client = &Client{project: p, connection: s.connection}
	return s
}

func (s shop) setSettings(harnessYAML string) {
	s.write("harness.yaml", "project: shop\n"+harnessYAML)
}

func (s shop) needsApproval(changes ...string) {
	s.Helper()
	_, err := s.Create(s.Context(), CreateOptions{Image: "agent:1"})
	assert.Assert(s, is.ErrorIs(err, ErrPolicyNotApproved))
	for _, change := range changes {
		assert.Check(s, is.ErrorContains(err, change))
	}
}

// endings are the ways in which the client ends a sandbox, or finds that it has ended.
var endings = map[string]func(s shop, b *fake.Backend, id string) error{
	"finish": func(s shop, b *fake.Backend, id string) error {
		b.Exit(id, 0)
		_, err := s.Finish(s.Context(), id, FinishOptions{})
		return err
	},
	"stop": func(s shop, _ *fake.Backend, id string) error {
		_, err := s.Stop(s.Context(), Named(id))
		return err
	},
	"remove": func(s shop, _ *fake.Backend, id string) error {
		_, err := s.Remove(s.Context(), Named(id), RemoveOptions{Force: true})
		return err
	},
	"prune": func(s shop, b *fake.Backend, id string) error {
		b.Exit(id, 0)
		_, err := s.Prune(s.Context(), PruneOptions{MinAge: new(time.Duration(0))})
		return err
	},
}

func TestWhatASandboxWidenedNeedsApproval(t *testing.T) {
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			b := fake.New()
			s := newShopWithOwnState(t, b, narrowSettings)
			id := s.start(withWorkspace)
			s.setSettings(widerSettings)
			s.nextCommand(".").needsApproval()
			assert.NilError(t, end(s, b, id))

			before := b.Contents()
			s.nextCommand(".").needsApproval("network.allow adds new.example.com", "sandboxes.env adds SECRET")
			_, err := s.nextCommand(".").ApplyAllowlist(t.Context())
			assert.Check(t, is.ErrorIs(err, ErrPolicyNotApproved))
			assert.Check(t, is.DeepEqual(b.Contents(), before))

			approved, err := s.nextCommand(".").ApprovePolicy(t.Context())
			assert.NilError(t, err)
			assert.Check(t, is.Len(approved, 2))
			s.nextCommand(".").start(CreateOptions{})
		})
	}
}

func TestAnEditAfterTheSandboxEndedOnlyWarns(t *testing.T) {
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			b := fake.New()
			s := newShopWithOwnState(t, b, narrowSettings)
			assert.NilError(t, end(s, b, s.start(withWorkspace)))
			s.setSettings(widerSettings)
			s.nextCommand(".").start(CreateOptions{})
			s.said("gives more than when it was last used: network.allow adds new.example.com")

			*s.notices = nil
			s.nextCommand(".").start(CreateOptions{})
			assert.Check(t, is.Len(*s.notices, 0))
		})
	}
}

func TestASandboxThatCannotWriteTheFileNeedsNoApproval(t *testing.T) {
	s := newShopWithOwnState(t, fake.New(), narrowSettings)
	s.start(CreateOptions{Command: sleep, Volumes: []string{".:/workspace:ro", "./src:/src", "cache:/cache"}})
	s.setSettings(widerSettings)
	s.nextCommand(".").start(CreateOptions{})
	s.said("sandboxes.env adds SECRET")
}

func TestUndoingTheChangeNeedsNoApproval(t *testing.T) {
	s := newShopWithOwnState(t, fake.New(), narrowSettings)
	s.start(withWorkspace)
	s.setSettings(widerSettings)
	s.nextCommand(".").needsApproval()
	s.setSettings(narrowSettings + "version: '2'\n")
	s.nextCommand(".").start(CreateOptions{})
	assert.Check(t, is.Len(*s.notices, 0))
}

func TestDeletingOrAddingAFileNeedsApproval(t *testing.T) {
	b := fake.New()
	s := newShopWithOwnState(t, b, narrowSettings)
	id := s.start(withWorkspace)
	assert.NilError(t, os.Mkdir(filepath.Join(s.dir, "src"), 0o755))
	s.write("src/harness.yaml", "project: shop\n"+widerSettings)
	assert.NilError(t, endings["finish"](s, b, id))
	s.nextCommand("src").needsApproval("sandboxes.env adds SECRET")

	s.start(withWorkspace)
	assert.NilError(t, os.Remove(filepath.Join(s.dir, "harness.yaml")))
	s.nextCommand(".").needsApproval("network.allow has been removed")
}

func TestASandboxThatAnotherProgramStartedCounts(t *testing.T) {
	b := fake.New()
	s := newShopWithOwnState(t, b, narrowSettings)
	s.start(CreateOptions{})
	b.Add(sandbox.Sandbox{
		Labels: map[string]string{sandbox.LabelProject: "blog"}, State: sandbox.StateRunning,
		Mounts: []sandbox.Mount{{Type: sandbox.MountBind, Source: s.dir, Destination: "/workspace"}},
	})
	s.setSettings(widerSettings)
	s.nextCommand(".").needsApproval()

	broken := errors.New("broken")
	b.Break(fake.List, broken)
	_, err := s.nextCommand(".").Create(t.Context(), CreateOptions{})
	assert.Check(t, is.ErrorIs(err, broken))
}

func TestAStateDirectoryThatCannotBeWrittenOnlyWarns(t *testing.T) {
	s := newShop(t, fake.New(), narrowSettings)
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.dir, "harness.yaml"))
	s.start(withWorkspace)
	s.said("the next run may not notice")
}

func TestABuildRefusesWhatASandboxGaveIt(t *testing.T) {
	api := dockertest.New()
	api.AddContainer(dockertest.Container{Name: "has-the-image", Image: "agent:1"})
	s := newShopWithOwnState(t, docker.New(api), anyImage)
	s.write("Dockerfile", "FROM scratch\n")
	s.start(withWorkspace)
	for setting, want := range map[string]string{
		`secrets: ["id=a,env=SECRET"]`: "images.agent.secrets gives the build a from $SECRET",
		"ssh: [default]":               "images.agent.ssh gives the build default from $SSH_AUTH_SOCK",
		"context: ..":                  "which is outside the project",
		"contexts: {up: ..}":           "images.agent.contexts.up reads",
		"network: host":                "gives the build the host's network",
		"repository: example.com/a":    "pushes the image as example.com/a",
	} {
		s.setSettings("sandboxes: {image: 'agent:1', env: [KEY]}\nimages: {agent: {" + setting + "}}")
		_, err := s.nextCommand(".").Build(t.Context(), BuildOptions{})
		assert.Check(t, is.ErrorIs(err, ErrPolicyNotApproved))
		assert.Check(t, is.ErrorContains(err, want))
		assert.Check(t, is.ErrorContains(err, "sandboxes.env adds KEY"))
	}
	s.setSettings(widerSettings)
	assert.NilError(t, s.nextCommand(".").checkBuildPolicy(t.Context()))
}
