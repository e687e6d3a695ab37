package commands

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

// addWithVolume adds a left-over sandbox with 12kB of its own, a named volume, and 50MB in an anonymous volume,
// whose name it returns.
func (p *testProject) addWithVolume(name string) string {
	p.add(dockertest.Container{
		Name: name, State: container.StateExited, Finished: time.Now().Add(-3 * time.Hour), Size: 12_000,
		Config:     container.Config{Volumes: map[string]struct{}{"/data": {}}},
		HostConfig: container.HostConfig{Binds: []string{"cache:/cache"}},
	})
	volume := p.api.Container(name).Mounts[1].Name
	p.api.SetVolumeSize(volume, 50_000_000)
	return volume
}

func TestPruneNamesTheVolumesThatGo(t *testing.T) {
	p := newTestProject(t)
	volume := p.addWithVolume("a")
	p.addLeftOver("b")
	named := "with volume /data (" + volume[:12] + ", 50MB)"
	want := []sandbox.Volume{{Name: volume, Destination: "/data", SizeBytes: new(int64(50_000_000))}}

	p.inTerminal(strings.NewReader("y\n")).must("prune").
		says(named, "Would remove 2 sandboxes, with 1 anonymous volume; would free 50.01MB. Go ahead?").
		prints(named, "freed 50.01MB").omits("/cache")
	assert.Check(t, is.Len(p.api.Calls("DiskUsage"), 1))
	assert.Check(t, is.DeepEqual(p.api.VolumeNames(), []string{"cache"}))

	p.must("history").prints(named)
	p.must("history", "a").prints(named)
	assert.DeepEqual(t, jsonRows[history.Entry](p.must("history", "a", "--format", "json"))[0].Volumes, want)
}

func TestVolumesInPrunesOutputForScripts(t *testing.T) {
	p := newTestProject(t)
	volume := p.addWithVolume("a")
	p.addLeftOver("b")
	p.must("prune", "--format", "{{.Name}}{{range .Volumes}} {{.Destination}}{{end}}").prints("a /data\n", "b\n")
	for _, item := range jsonRows[prune.Item](p.must("prune", "-f", "--format", "json")) {
		if item.Name == "b" {
			assert.Check(t, is.Nil(item.Volumes))
			continue
		}
		assert.Check(t, is.DeepEqual(item.FreedBytes, new(int64(50_012_000))))
		assert.Check(t, is.Equal(item.AnonymousVolumes()[0].Name, volume))
		assert.Check(t, !strings.Contains(item.Reason, "volume"))
	}
}

func TestASharedVolumeIsNotCounted(t *testing.T) {
	p := newTestProject(t)
	volume := p.addWithVolume("a")
	p.api.AddContainer(dockertest.Container{Name: "other", HostConfig: container.HostConfig{Binds: []string{volume + ":/x"}}})
	p.must("prune", "-f").prints("stays while another container uses it", "Removed 1 sandbox; freed 12kB")
	assert.Check(t, is.Contains(p.api.VolumeNames(), volume))
}

func TestAVolumeThatCannotBeMeasuredStillGoes(t *testing.T) {
	for _, arrange := range []func(p *testProject, volume string){
		func(p *testProject, _ string) { p.api.Fail("DiskUsage", errors.New("already running")) },
		func(p *testProject, _ string) { p.api.Before("DiskUsage", dockertest.Hang) },
		func(p *testProject, volume string) { p.api.SetVolumeSize(volume, -1) },
	} {
		synctest.Test(t, func(t *testing.T) {
			p, began := newTestProject(t), time.Now()
			arrange(p, p.addWithVolume("a"))
			p.must("prune", "-f").prints("size unknown", "freed at least 12kB")
			p.hasOnly()
			assert.Check(t, time.Since(began) < 15*time.Second)
		})
	}
}

func TestRemoveNamesTheVolumesThatWent(t *testing.T) {
	p := newTestProject(t)
	volume := p.addWithVolume("a")
	p.must("sandboxes", "rm", "a").printsOnly("a").says("a was removed with volume /data (" + volume[:12] + ", 50MB)")
}

func TestVolumesAreNotMeasuredIfNoneGoes(t *testing.T) {
	p := newTestProject(t)
	p.addWithVolume("kept")
	p.addLeftOver("b")
	p.must("sandboxes", "keep", "kept")
	p.must("prune").omits("volume")
	p.must("prune", "-f").omits("volume")
	p.run("sandboxes", "rm", "kept").exits(exitFailed).omits("volume")
	assert.Check(t, is.Len(p.api.Calls("DiskUsage"), 0))
}
