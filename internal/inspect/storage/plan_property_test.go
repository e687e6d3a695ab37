package storage

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/base/seeded"
)

// directories are where the property test puts files. Their categories are written out here,
// so that the test does not depend on the code that it checks.
var directories = map[string]Category{
	"/tmp": Scratch, "/tmp/a": Scratch, "/tmp/a/b": Scratch, "/tmp/a-b": Scratch, "/var/log": Logs,
	"/root/.npm": PackageStores, "/root/.npm/a": PackageStores, "/home/dev/.cache/go-build": BuildCaches,
	"/root/Downloads": Artifacts, "/root/.claude": State, "/root/.claude/projects": Conversations,
	"/root": Other, "/tmp-a": Other, "/usr/tmp": Other,
}

// layout is a random sandbox.
type layout struct {
	files fakeFiles
	// mounts maps a directory to "host", "volume", "read-only" or "shared".
	mounts                        map[string]string
	workdir, repository, agentDir string
}

func drawLayout(t *rapid.T) layout {
	dirs := slices.Sorted(maps.Keys(directories))
	dir := rapid.SampledFrom(dirs)
	optionalDir := rapid.OneOf(rapid.Just(""), dir)
	kind := rapid.SampledFrom([]fakeFile{
		{}, {}, {}, {open: true}, {young: true}, {unpacked: true}, {fromImage: true}, {mode: typeSocket},
	})
	l := layout{
		files:      fakeFiles{},
		mounts:     rapid.MapOfN(dir, rapid.SampledFrom([]string{"host", "volume", "read-only", "shared"}), 0, 3).Draw(t, "mounts"),
		workdir:    optionalDir.Draw(t, "working directory"),
		repository: rapid.SampledFrom([]string{"", "/tmp", "/tmp/a", "/tmp/a/b", "/root/Downloads"}).Draw(t, "repository"),
		agentDir:   rapid.SampledFrom([]string{"", "/tmp/a", "/tmp/a-b"}).Draw(t, "target of ~/.codex"),
	}
	for range rapid.IntRange(1, 12).Draw(t, "files") {
		name := rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "name")
		l.files[path.Join(dir.Draw(t, "directory"), name)] = kind.Draw(t, "file")
	}
	if l.repository != "" {
		l.files[l.repository+"/.git"] = fakeFile{}
	}
	return l
}

func (l layout) sandbox() *fakeSandbox {
	var spec, neighbour dockertest.Container
	spec.Config.WorkingDir = l.workdir
	for dir, kind := range l.mounts {
		bind := "volume" + strings.ReplaceAll(dir, "/", "_") + ":" + dir
		switch kind {
		case "host":
			bind = "/srv:" + dir
		case "read-only":
			bind += ":ro"
		case "shared":
			neighbour.HostConfig.Binds = append(neighbour.HostConfig.Binds, bind)
		}
		spec.HostConfig.Binds = append(spec.HostConfig.Binds, bind)
	}
	s := newFakeSandbox(spec, l.files)
	s.AddContainer(neighbour)
	s.links = map[string]string{"/root/.codex": l.agentDir}
	return s
}

// mountOf returns the kind of the deepest mount above a file.
func (l layout) mountOf(p string) string {
	for p != "/" && l.mounts[p] == "" {
		p = path.Dir(p)
	}
	return l.mounts[p]
}

func TestNothingThatIsNeededIsEverPlanned(t *testing.T) {
	planned := 0
	seeded.CheckCases(t, 600, func(t *rapid.T) {
		l := drawLayout(t)
		categories := rapid.OneOf(
			rapid.Just(Categories()), rapid.SliceOfN(rapid.SampledFrom(Categories()), 1, 8),
		).Draw(t, "categories")
		paths := plannedPaths(l.sandbox().plan(t, categories...))
		planned += len(paths)
		for _, p := range paths {
			f, category, mount := l.files[p], directories[path.Dir(p)], l.mountOf(p)
			inside := func(dir string) bool { return dir != "" && strings.HasPrefix(p, dir+"/") }
			assert.Assert(t, !f.open && f.mode != typeSocket, "%s is in use", p)
			assert.Assert(t, !f.young && !f.unpacked, "%s is young", p)
			assert.Assert(t, mount == "" || mount == "volume", "%s is on a %s mount", p, mount)
			assert.Assert(t, slices.Contains(categories, category), "%s is in %s", p, category)
			assert.Assert(t, category.Cleanability() != None, "%s is in %s", p, category)
			assert.Assert(t, !inside(l.agentDir), "%s is an agent's state", p)
			// With /root as the working directory, the caches below it are deeper places and may still be cleaned.
			assert.Assert(t, !inside(l.workdir) || l.workdir == "/root", "%s is in the working directory", p)
			assert.Assert(t, !inside(l.repository) || l.mountOf(l.repository) == "host", "%s is in a repository", p)
			assert.Assert(t, !f.fromImage || mount != "" || category == PackageStores, "%s is in the image", p)
		}
	})
	assert.Assert(t, planned > 0, "no case planned anything, so nothing was checked")
}
