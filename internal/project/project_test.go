package project

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/doctor"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/limits"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(t, os.WriteFile(path, []byte(content), 0o644))
}

// newRoot writes a harness.yaml into a new directory, and clears the environment variables that would override it.
func newRoot(t *testing.T, content string) string {
	t.Helper()
	for _, name := range []string{"HARNESS_PROJECT", "HARNESS_VERSION", "HARNESS_REGISTRY"} {
		t.Setenv(name, "")
	}
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	root, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	writeFile(t, filepath.Join(root, "harness.yaml"), content)
	return root
}

func mustLoad(t *testing.T, options Options) *Project {
	t.Helper()
	p, err := Load(options)
	assert.NilError(t, err)
	return p
}

// shop loads the project "shop" at version 1, with more lines in its harness.yaml.
func shop(t *testing.T, lines string) *Project {
	t.Helper()
	return mustLoad(t, Options{Dir: newRoot(t, "project: shop\nversion: 1\n"+lines)})
}

func TestFlagsOverrideVariablesAndVariablesOverrideTheFile(t *testing.T) {
	root := newRoot(t, "project: file\nversion: 1\nimages: {agent: {}}")
	assert.Check(t, is.DeepEqual(mustLoad(t, Options{Dir: root}).References(), []string{"file-agent:1"}))

	t.Setenv("HARNESS_PROJECT", "variable")
	t.Setenv("HARNESS_VERSION", "2")
	t.Setenv("HARNESS_REGISTRY", "example.org")
	p := mustLoad(t, Options{Dir: root})
	assert.Check(t, is.DeepEqual(p.References(), []string{"example.org/variable-agent:2"}))
	assert.Check(t, is.Equal(p.Source("version"), "HARNESS_VERSION"))

	p = mustLoad(t, Options{Dir: root, Project: "flag", ImageVersion: "fix/a+b", Registry: "example.com"})
	assert.Check(t, is.DeepEqual(p.References(), []string{"example.com/flag-agent:fix_a_b"}))
	assert.Check(t, is.Equal(p.Source("version"), "--image-version"))

	t.Setenv("HARNESS_PROJECT", "My Shop")
	_, err := Load(Options{Dir: root})
	assert.Check(t, is.ErrorContains(err, `HARNESS_PROJECT: "My Shop" cannot be`))
}

func TestReloadReadsTheFileAgainAndKeepsTheOverrides(t *testing.T) {
	p := mustLoad(t, Options{Dir: newRoot(t, "project: shop"), ImageVersion: "7"})
	writeFile(t, p.File, "project: shop\nversion: 2\nsandboxes: {protect: [architect]}")
	reloaded, err := p.Reload()
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(reloaded.Sandboxes.Protect, []string{"architect"}))
	assert.Check(t, is.Equal(reloaded.Version, "7"))
	assert.Check(t, is.Len(p.Sandboxes.Protect, 0), "the first project does not change")
}

func TestReloadRefusesABrokenRenamedOrDeletedProject(t *testing.T) {
	p := shop(t, "")
	writeFile(t, p.File, "project: [")
	_, err := p.Reload()
	assert.Check(t, is.ErrorContains(err, "harness.yaml:1"))

	writeFile(t, p.File, "project: store")
	_, err = p.Reload()
	assert.Check(t, is.ErrorContains(err, "the project is now store, not shop"))

	assert.NilError(t, os.Remove(p.File))
	_, err = p.Reload()
	assert.Check(t, is.Error(err, p.File+" is gone"))
}

func TestAPinnedProjectKeepsItsName(t *testing.T) {
	p := shop(t, "")
	pinned := p.Pinned()
	writeFile(t, p.File, "project: store\nversion: 2")
	for range 2 {
		var err error
		pinned, err = pinned.Reload()
		assert.NilError(t, err)
		assert.Check(t, is.Equal(pinned.Project, "shop"))
		assert.Check(t, is.Equal(pinned.Version, "2"))
	}
	_, err := p.Reload()
	assert.Check(t, is.ErrorContains(err, "is now store"), "the first project is not pinned")
}

func TestPathsStartWhereTheProjectWasOpened(t *testing.T) {
	root := newRoot(t, "project: shop")
	dir := filepath.Join(root, "src")
	assert.NilError(t, os.Mkdir(dir, 0o755))
	p := mustLoad(t, Options{Dir: dir})
	assert.Check(t, is.Equal(p.Root, root))
	assert.Check(t, is.Equal(p.Workdir(), dir))
	assert.Check(t, is.Equal(p.Path("a.env"), filepath.Join(dir, "a.env")))
	assert.Check(t, is.Equal(p.Path(root), root))
	assert.Check(t, is.Equal(p.Path(""), ""))
}

func TestOptionsOfOtherPackages(t *testing.T) {
	p := shop(t, `images: {agent: {}}
sandboxes: {user: "1:2", protect: [architect], min-age: 5m, keep-failed: 2h, parallel: 3, env: [KEY]}
limits: {cpus: 2, pids: 100}
network: {allow: [example.org]}
storage: {paths: {/out: artifacts}}
probes: {api: {url: "http://localhost/health", expect: ok, key-env: KEY}}
`)
	pruneOptions := p.PruneOptions()
	assert.Check(t, is.Equal(pruneOptions.Project.Name, "shop"))
	assert.Check(t, is.DeepEqual(pruneOptions.Protect, []string{"architect"}))
	assert.Check(t, is.Equal(p.Rules().MinAge, 5*time.Minute))
	assert.Check(t, is.Equal(p.Rules().KeepFailed, 2*time.Hour))

	assert.Check(t, is.Equal(p.LimitsProject().Name, "shop"))
	assert.Check(t, is.DeepEqual(p.LimitsProject().Configured, limits.Caps{limits.CPUs: 2e9, limits.PIDs: 100}))
	assert.Check(t, is.DeepEqual(p.StorageCategories(), map[string]storage.Category{"/out": storage.Artifacts}))

	doctorOptions := p.DoctorOptions()
	assert.Check(t, is.Equal(doctorOptions.User, "1:2"))
	assert.Check(t, is.Equal(doctorOptions.Parallel, 3))
	assert.Check(t, is.DeepEqual(doctorOptions.Allow, []string{"example.org"}))
	assert.Check(t, is.Equal(doctorOptions.ProxyImage, "shop-network-proxy:1"))
	assert.Check(t, is.DeepEqual(doctorOptions.Probes, []doctor.Probe{
		{Name: "api", URL: "http://localhost/health", Expect: "ok", KeyEnv: "KEY"},
	}))
}
