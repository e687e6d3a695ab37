package harness

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/project"
)

// realConnect is what Open uses outside these tests.
var realConnect = connect

// TestMain gives each call of Open a new back end in memory, so that the examples run without Docker.
func TestMain(m *testing.M) {
	connect = func(Options) (backend.Backend, func() error, error) { return fake.New(), nil, nil }
	home, err := os.MkdirTemp("", "harness-test")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	// Only the way to git is taken over from this machine.
	path := os.Getenv("PATH")
	os.Clearenv()
	if err := os.Setenv("PATH", path); err != nil {
		panic(err)
	}
	for _, variable := range []string{"HOME", "XDG_STATE_HOME", "DOCKER_CONFIG"} {
		if err := os.Setenv(variable, home); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// shop is a project in a temporary directory, with a client.
type shop struct {
	*testing.T
	*Client

	dir     string
	notices *[]string
}

func newShop(t *testing.T, b backend.Backend, harnessYAML string) shop {
	t.Helper()
	s := shop{T: t, dir: t.TempDir(), notices: &[]string{}}
	s.write("harness.yaml", "project: shop\n"+harnessYAML)
	p, err := project.Load(project.Options{Dir: s.dir})
	assert.NilError(t, err)
	s.Client = New(p, b, Options{Notify: func(n Notice) { *s.notices = append(*s.notices, n.String()+" "+n.Advice) }})
	t.Cleanup(func() { assert.Check(t, s.Close()) })
	return s
}

// anyImage is the settings of a project that runs an image which it does not build.
const anyImage = "sandboxes: {image: 'agent:1', keep-failed: 1h}\n"

func (s shop) write(name, content string) {
	s.Helper()
	assert.NilError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
}

func (s shop) start(options CreateOptions) string {
	s.Helper()
	id, err := s.Create(s.Context(), options)
	assert.NilError(s, err)
	assert.NilError(s, s.Start(s.Context(), id))
	return id
}

func (s shop) get(name string) Sandbox {
	s.Helper()
	listed, err := s.List(s.Context(), ListOptions{Names: []string{name}})
	assert.NilError(s, err)
	return listed[0]
}

func (s shop) said(words string) {
	s.Helper()
	assert.Check(s, is.Contains(strings.Join(*s.notices, "\n"), words))
}

// contains leaves out the record of the project, which stays when its sandboxes are gone.
func contains(t testing.TB, b *fake.Backend, want ...string) {
	t.Helper()
	slices.Sort(want)
	got := slices.DeleteFunc(b.Contents(), func(item string) bool { return item == "mark project" })
	assert.Check(t, is.Equal(strings.Join(got, ", "), strings.Join(want, ", ")))
}

var sleep = []string{"sleep", "31536000"}
