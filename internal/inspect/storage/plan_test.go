package storage

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

const typeSocket = 0o140000

func TestPlanKeepsEachFileForItsReason(t *testing.T) {
	s := newFakeSandbox(withMounts("ro:/var/tmp:ro", "shared:/var/log", "own:/root/.ccache"), fakeFiles{
		"/tmp/old":        {},
		"/tmp/link":       {mode: typeSymlink},
		"/root/.ccache/a": {fromImage: true}, // The engine copied it into the volume, where it takes space.
		"/tmp/open":       {open: true},
		"/tmp/socket":     {mode: typeSocket},
		"/tmp/young":      {young: true},
		"/tmp/unpacked":   {unpacked: true},
		"/tmp/image":      {fromImage: true},
		"/var/tmp/a":      {},
		"/var/log/a":      {},
	})
	s.AddContainer(dockertest.Container{State: container.StateExited, HostConfig: withMounts("shared:/x").HostConfig})
	plan := s.plan(t)
	assert.DeepEqual(t, plannedPaths(plan), []string{"/root/.ccache/a", "/tmp/link", "/tmp/old"})
	// The words are spelled out here, because they are keys in JSON.
	assert.DeepEqual(t, keptBecause(plan.Outcomes()), map[string]int{
		"held open by a process":                       2,
		"changed within min-age":                       2,
		"from the image, so removing it frees nothing": 1,
		"on a read-only volume":                        1,
		"on a volume that another container uses":      1,
	})
	assert.DeepEqual(t, Sum(plan.Outcomes()), Outcome{FreedBytes: 3 * fileSize, Removed: 3, Kept: 7})
}

func TestMinAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scanner, host := newFakeSandbox(dockertest.Container{}, fakeFiles{"/tmp/a": {young: true}}).scanner(t)
		for minAge, kept := range map[time.Duration]bool{0: false, 59 * time.Second: false, time.Minute: true} {
			plan, err := scanner.PlanClean(t.Context(), host, []Category{Scratch}, minAge)
			assert.NilError(t, err)
			assert.Check(t, is.Equal(plan.Empty(), kept), minAge)
		}
	})
}

func TestPlanCleansOnlyTheCleanableCategoriesThatItIsGiven(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{"/tmp/a": {}, "/root/.Trash/a": {}, "/root/.ssh/key": {}})
	assert.DeepEqual(t, plannedPaths(s.plan(t)), []string{"/tmp/a"})
	assert.DeepEqual(t, plannedPaths(s.plan(t, Trash, State, Other)), []string{"/root/.Trash/a"})
}

func TestPlanLeavesWhatOnlyLooksTemporary(t *testing.T) {
	spec := withMounts("/srv:/tmp/host", "/srv/.git:/tmp/checkout/.git", "data:/tmp/volume")
	spec.HostConfig.Tmpfs = map[string]string{"/tmp/memory/": ""}
	spec.HostConfig.Binds = append(spec.HostConfig.Binds, "/srv:/mnt", "cache:/root/.ccache")
	spec.Config.WorkingDir = "/work"
	files := fakeFiles{"/tmp/junk": {}}
	for _, p := range []string{
		"/tmp/host/a", "/tmp/checkout/main.go", "/tmp/volume/a", "/tmp/memory/a", "/tmp/real-work/a", "/tmp/real-mnt/a",
		"/tmp/fuse/a", "/root/.ccache/fuse/a", "/tmp/claude/key", "/tmp/downloads/a",
		"/tmp/git/.git/HEAD", "/tmp/git/a", "/tmp/hg/.hg/a", "/tmp/hg/a", "/tmp/jj/.jj/a", "/tmp/named.git/a",
		"/tmp/bare/HEAD", "/tmp/bare/objects/a", "/tmp/worktree/.git", "/tmp/worktree/src/a",
	} {
		files[p] = fakeFile{}
	}
	s := newFakeSandbox(spec, files)
	s.kernelMounts = []string{"/tmp/fuse", "/root/.ccache", "/root/.ccache/fuse", "/proc/sys"}
	s.links = map[string]string{
		"/work": "/tmp/real-work", "/mnt": "/tmp/real-mnt", "/root/.claude": "/tmp/claude",
		"/root/Downloads": "/tmp/downloads",
	}
	assert.DeepEqual(t, plannedPaths(s.plan(t)), []string{"/tmp/junk"})
}

func TestAVolumeThatIsBoundToTheHostIsLeft(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{"/tmp/a": {}})
	s.AddVolume(dockertest.Volume{Name: "bound", Options: map[string]string{"o": "bind", "device": "/srv"}})
	s.ChangeContainer("box", func(c *container.InspectResponse) {
		c.Mounts = []container.MountPoint{{Type: "volume", Name: "bound", Destination: "/tmp", RW: true}}
	})
	assert.Assert(t, s.plan(t).Empty())
}

func TestALinkNeverMakesItsTargetEasierToRemove(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{
		"/data/a": {}, "/root/.ssh/key": {}, "/root/.Trash/codex/a": {}, "/tmp/artifacts/a": {}, "/opt/a": {},
	})
	s.links = map[string]string{
		"/root/Downloads": "/data", "/var/crash": "/root/.ssh", "/root/.codex": "/root/.Trash/codex",
		"/artifacts": "/tmp/artifacts", "/root/.ccache": "/opt", "/root/.mozilla": "/",
	}
	assert.DeepEqual(t, plannedPaths(s.plan(t, Categories()...)), []string{"/tmp/artifacts/a"})
}

func TestAPackageStoreIsKeptOrRemovedAsAWhole(t *testing.T) {
	const other = "/root/.npm/b"
	withCapabilities := func(drop string, add ...string) dockertest.Container {
		return dockertest.Container{HostConfig: container.HostConfig{CapDrop: []string{drop}, CapAdd: add}}
	}
	for name, c := range map[string]struct {
		spec   dockertest.Container
		files  fakeFiles
		stderr string
		reason string
	}{
		"nothing keeps it":     {},
		"partly in the image":  {files: fakeFiles{other: {fromImage: true}}},
		"a young directory":    {files: fakeFiles{other: {mode: typeDirectory, young: true}}},
		"a git download":       {files: fakeFiles{other + "/.git/HEAD": {}}},
		"a file that vanished": {stderr: "stat: /tmp/x: No such file or directory\n"},
		"capability restored":  {spec: withCapabilities("ALL", "cap_dac_override")},
		"a young file":         {files: fakeFiles{other: {young: true}}, reason: keptStorePrefix + keptYoung},
		"an open directory":    {files: fakeFiles{other: {mode: typeDirectory, open: true}}, reason: keptStorePrefix + keptOpen},
		"all in the image":     {files: fakeFiles{"/root/.npm/a": {fromImage: true}}, reason: keptFromImage},
		"an unreadable path":   {stderr: "find: /x: Permission denied\n", reason: keptStoreUnread},
		"a mount of the host":  {spec: withMounts("/srv:" + other), reason: keptStoreFromHost},
		"capability dropped":   {spec: withCapabilities("ALL", "CHOWN"), reason: keptStoreNoAccess},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFakeSandbox(c.spec, c.files)
			s.files["/root/.npm/a"], s.stderr = c.files["/root/.npm/a"], c.stderr
			outcome := s.plan(t, PackageStores).Outcomes()[0]
			if c.reason == "" {
				assert.Assert(t, outcome.Removed > 0 && outcome.Kept == 0, "%+v", outcome)
			} else {
				assert.Assert(t, outcome.Removed == 0 && outcome.Kept > 0, "%+v", outcome)
				assert.DeepEqual(t, outcome.KeptBecause, map[string]int{c.reason: outcome.Kept})
			}
		})
	}
}

func TestOnlyTheLastHardLinkOfAnOwnFileFreesSpace(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{
		"/tmp/a": {inode: 1, links: 2}, "/tmp/b": {inode: 1, links: 2},
		"/var/log/a": {inode: 2, links: 2}, "/data/a": {inode: 2, links: 2},
		"/root/.npm/a": {}, "/root/.npm/b": {fromImage: true},
	})
	freed := map[Category]int64{}
	for _, outcome := range s.plan(t).Outcomes() {
		freed[outcome.Category] = outcome.FreedBytes
	}
	assert.DeepEqual(t, freed, map[Category]int64{Scratch: fileSize, Logs: 0, PackageStores: fileSize, BuildCaches: 0})
}

func TestThereIsNoPlanUnlessEverythingIsKnown(t *testing.T) {
	broken := errors.New("the engine is broken")
	for want, breakIt := range map[string]func(*fakeSandbox){
		"box is not running":                          func(s *fakeSandbox) { s.Exit("box", 0) },
		"reading its files: the engine is broken":     func(s *fakeSandbox) { s.Fail("ExecCreate", broken) },
		"inspecting volume data":                      func(s *fakeSandbox) { s.Fail("VolumeInspect", broken) },
		"only in a running sandbox that has sh":       func(s *fakeSandbox) { s.OnExec(nil) },
		"its files: a script in it exited":            func(s *fakeSandbox) { s.scripts[placesScript] = prints("", 2) },
		"are open: a script in it exited with code 3": func(s *fakeSandbox) { s.scripts[ownersScript] = prints("", 3) },
		"are open: a script in it exited with code 4": func(s *fakeSandbox) { s.scripts[openScript] = prints("", 4) },
		"its processes cannot be listed":              func(s *fakeSandbox) { s.scripts[ownersScript] = prints("", 0) },
		"process 7 does not show its open files":      func(s *fakeSandbox) { s.scripts[openScript] = prints("denied 7\n", 0) },
		"nothing was removed: listing containers": func(s *fakeSandbox) {
			s.scripts[openScript] = func(dockertest.Exec) int {
				s.Fail("ContainerList", broken)
				return 0
			}
		},
	} {
		s := newFakeSandbox(withMounts("data:/data"), fakeFiles{"/tmp/a": {}})
		breakIt(s)
		_, err := s.tryPlan(t)
		assert.Check(t, is.ErrorContains(err, want))
	}
}

func TestAnotherProjectsSandboxIsNotCleaned(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{Labels: map[string]string{sandbox.LabelProject: "other"}}, nil)
	_, err := s.tryPlan(t)
	assert.ErrorIs(t, err, sandbox.ErrNotOurs)
	assert.Check(t, is.Len(s.Calls("ExecCreate"), 0))
}
