package engine

import (
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

func TestAnonymousVolumes(t *testing.T) {
	looksGenerated := strings.Repeat("a", 64)
	anonymous := []mount.Mount{{Type: mount.TypeVolume, Target: "/data"}}
	for name, tc := range map[string]struct {
		host container.HostConfig
		want int
	}{
		"anonymous":       {container.HostConfig{Mounts: anonymous}, 1},
		"named":           {container.HostConfig{Binds: []string{"cache:/data"}}, 0},
		"named with -v":   {container.HostConfig{Binds: []string{looksGenerated + ":/data"}}, 0},
		"maybe another's": {container.HostConfig{Mounts: anonymous, VolumesFrom: []string{"other"}}, 0},
		"named with --mount": {container.HostConfig{
			Mounts: []mount.Mount{{Type: mount.TypeVolume, Source: looksGenerated, Target: "/data"}},
		}, 0},
	} {
		api := dockertest.New()
		details := api.Container(api.AddContainer(dockertest.Container{HostConfig: tc.host}))
		assert.Equal(t, len(AnonymousVolumes(&details)), tc.want, name)
	}
}

func TestHostPathSeesThroughAVolume(t *testing.T) {
	api := dockertest.New()
	api.AddVolume(dockertest.Volume{Name: "plain"})
	api.AddVolume(dockertest.Volume{Name: "bound", Options: map[string]string{"o": "rw,bind", "device": "/srv/data"}})
	for point, want := range map[container.MountPoint]string{
		{Type: mount.TypeBind, Source: "/srv/code"}: "/srv/code",
		{Type: mount.TypeVolume, Name: "bound"}:     "/srv/data",
		{Type: mount.TypeVolume, Name: "plain"}:     "",
		{Type: mount.TypeTmpfs}:                     "",
	} {
		got, err := HostPath(t.Context(), api, point)
		assert.NilError(t, err)
		assert.Equal(t, got, want)
	}
	_, err := HostPath(t.Context(), api, container.MountPoint{Type: mount.TypeVolume, Name: "missing"})
	assert.ErrorContains(t, err, "inspecting volume missing")
}
