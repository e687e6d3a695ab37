package engine

import (
	"archive/tar"
	"io/fs"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestReadFileFollowsALinkToAWrittenFile(t *testing.T) {
	api := dockertest.New()
	id := api.AddContainer(dockertest.Container{Files: dockertest.Files{"/link": {Link: "etc/motd"}}})
	written := File{Header: tar.Header{Name: "/etc/motd", Mode: 0o600, Uid: 1000}, Content: []byte("hello")}
	assert.NilError(t, WriteFiles(t.Context(), api, id, written))

	file, err := ReadFile(t.Context(), api, id, "/link")
	assert.NilError(t, err)
	assert.Equal(t, string(file.Content), "hello")
	assert.Equal(t, file.Linkname, "/etc/motd")
	assert.Equal(t, file.Uid, 1000)
	assert.Equal(t, file.Mode, int64(0o600))
	assert.ErrorType(t, errorOf(ReadFile(t.Context(), api, id, "/missing")), errdefs.IsNotFound)
}

func TestLargeFileHasOnlyItsHeaderRead(t *testing.T) {
	api := dockertest.New()
	id := api.AddContainer(dockertest.Container{Files: dockertest.Files{
		"/large": {Content: strings.Repeat("x", maxFileBytes+1)},
	}})
	assert.ErrorContains(t, errorOf(ReadFile(t.Context(), api, id, "/large")), "larger than 4 MiB")
	file, err := StatFile(t.Context(), api, id, "/large")
	assert.NilError(t, err)
	assert.Equal(t, file.Size, int64(maxFileBytes+1))
}

func TestFindProgram(t *testing.T) {
	api := dockertest.New()
	details := api.Container(api.AddContainer(dockertest.Container{
		Config: container.Config{Env: []string{"PATH=/opt/bin:/bin"}},
		Files: dockertest.Files{
			"/usr/bin/busybox": {Mode: 0o755},
			"/bin/sh":          {Link: "/usr/bin/busybox"},
			"/bin/broken":      {Link: "/nowhere"},
			"/bin/notes":       {Mode: 0o644},
			"/bin/folder":      {Mode: fs.ModeDir | 0o755},
			"/opt/bin/agent":   {Mode: 0o755},
		},
	}))
	for program, want := range map[string]string{
		"sh": "/bin/sh", "agent": "/opt/bin/agent", "/usr/bin/busybox": "/usr/bin/busybox",
		"busybox": "", "broken": "", "notes": "", "folder": "",
	} {
		got, err := FindProgram(t.Context(), api, &details, "missing", program)
		assert.NilError(t, err)
		assert.Equal(t, got, want, program)
	}
}
