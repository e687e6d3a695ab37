package docker

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestRepositoriesAreFoundOnlyWhereTheyWouldBeRemoved(t *testing.T) {
	api := dockertest.New()
	files := dockertest.Files{"/cache/.git": {}, "/data/b/.git": {Mode: fs.ModeDir}, "/data/bind/c/.git": {Mode: fs.ModeDir}}
	for _, name := range strings.Fields(`/a/.git/HEAD /a/.git/modules/x.git/objects/y /a/sub/.git /srv/bare.git/objects/x /srv/name.git/README
		/data/b/.git/HEAD /data/bind/c/.git/HEAD /bind/d/.git/HEAD /host/.git/HEAD /files/.git/HEAD /files/changed`) {
		files[name] = dockertest.File{Content: "x"}
	}
	s := backend.Sandbox{AnonymousVolumes: []string{"anonymous"}}
	s.ID = api.AddContainer(dockertest.Container{Name: "a", State: container.StateExited, Files: files, Size: 100})
	s.Mounts = []sandbox.Mount{{Type: sandbox.MountVolume, Source: "anonymous", Destination: "/data"}}
	for _, dir := range []string{"/bind", "/data/bind", "/host/.git", "/files/.git"} {
		s.Mounts = append(s.Mounts, sandbox.Mount{Type: sandbox.MountBind, Destination: dir})
	}
	found, err := New(api).FindRepositories(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(found.GitDirs, []string{"/a/.git", "/a/sub/.git", "/data/b/.git", "/files/.git", "/srv/bare.git"}))
	assert.Check(t, is.DeepEqual(layerDirectories(s, found.GitDirs), []string{"/a", "/files", "/srv/bare.git"}))
}

func TestTheChangesOfAnEmptyLayerAreNotListed(t *testing.T) {
	api := dockertest.New()
	b := New(api)
	for i, c := range []struct {
		size     int64
		listings int
	}{{0, 0}, {4096, 1}, {4096, 1}, {8192, 2}} {
		var s backend.Sandbox
		s.ID = api.AddContainer(dockertest.Container{Name: strings.Repeat("a", i+2), State: container.StateExited, Size: c.size})
		_, err := b.FindRepositories(t.Context(), s)
		assert.NilError(t, err)
		assert.Check(t, is.Len(api.Calls("ContainerDiff"), c.listings))
	}
}

func TestALayerOnThisMachineIsReadWithoutTheEngine(t *testing.T) {
	upper, lower := t.TempDir(), t.TempDir()
	for _, file := range []string{upper + "/tmp/x", upper + "/tmp/new/.git/HEAD", upper + "/app/changed", lower + "/tmp/y", lower + "/app/.git/HEAD"} {
		assert.NilError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		assert.NilError(t, os.WriteFile(file, nil, 0o644))
	}
	api := dockertest.New()
	s := backend.Sandbox{LayerDirs: []string{upper, lower}}
	s.ID = api.AddContainer(dockertest.Container{Name: "a", State: container.StateExited, Files: dockertest.Files{"/app/.git/HEAD": {}}, Size: 1})
	found, err := New(api).FindRepositories(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(found.GitDirs, []string{"/app/.git", "/tmp/new/.git"}))
	assert.Check(t, len(api.Calls("ContainerDiff")) == 0 && len(api.Calls("ContainerStatPath")) == 1)

	s.LayerDirs[0] = filepath.Join(upper, "on-another-machine")
	found, err = New(api).FindRepositories(t.Context(), s)
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(found.GitDirs, []string{"/app/.git"}))
}
