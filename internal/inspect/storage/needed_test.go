package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

// withWorkspace returns a sandbox that works in /work, which is mounted from the host.
func withWorkspace(files fakeFiles, binds ...string) *fakeSandbox {
	spec := withMounts(append(binds, "/srv:/work")...)
	spec.Config.WorkingDir = "/work"
	return newFakeSandbox(spec, files)
}

// keptPaths maps each file that a plan keeps to its reason.
func keptPaths(plan *Plan) map[string]string {
	kept := map[string]string{}
	for _, p := range plan.Paths() {
		if p.Action == ActionKeep {
			kept[p.Path] = p.Reason
		}
	}
	return kept
}

// candidates are files that would all be removed if nothing needed them.
var candidates = []string{
	"/root/.cache/go-build/a/b", "/root/.npm/a/b", "/root/.npm/c", "/tmp/a-b/c", "/tmp/a/b/c", "/tmp/a/d", "/tmp/e",
}

func addCandidates(s *fakeSandbox) *fakeSandbox {
	for _, p := range candidates {
		s.files[p] = fakeFile{}
	}
	return s
}

func checkKept(t *testing.T, plan *Plan, want, summary string) {
	t.Helper()
	kept := keptPaths(plan)
	assert.Check(t, is.Equal(strings.Join(slices.Sorted(maps.Keys(kept)), " "), want))
	for p, why := range kept {
		assert.Check(t, is.Equal(strings.TrimPrefix(why, keptStorePrefix), summary), p)
	}
	for _, p := range candidates {
		assert.Check(t, slices.Contains(plannedPaths(plan), p) == (kept[p] == ""), p)
	}
}

func TestAProcessKeepsItsWorkingDirectory(t *testing.T) {
	for workdir, want := range map[string]string{
		"/tmp/a":                  "/tmp/a/b/c /tmp/a/d",
		"/tmp/a/b":                "/tmp/a/b/c /tmp/a/d",
		"/tmp/a/made/after/scan":  "/tmp/a/b/c /tmp/a/d",
		"/tmp/a/b/x (deleted)":    "/tmp/a/b/c /tmp/a/d",
		"/tmp/a/new\nline\x1b[2J": "/tmp/a/b/c /tmp/a/d",
		"/tmp":                    "/tmp/a-b/c /tmp/a/b/c /tmp/a/d /tmp/e",
		"/root/.npm/a":            "/root/.npm/a/b /root/.npm/c",
		"/tmp/other":              "",
		"/root":                   "",
		"/":                       "",
	} {
		t.Run(workdir, func(t *testing.T) {
			s := addCandidates(newFakeSandbox(dockertest.Container{}, nil))
			s.workdirs = []string{workdir}
			checkKept(t, s.plan(t), want, keptWorkdir)
		})
	}
}

func TestTheWorkspaceKeepsWhatItLinksTo(t *testing.T) {
	type links map[string]string
	const allOfA = "/tmp/a/b/c /tmp/a/d"
	for name, c := range map[string]struct {
		links links
		want  string
	}{
		"a file":                   {links{"/work/l": "/tmp/e"}, "/tmp/e"},
		"a directory":              {links{"/work/l": "/tmp/a/"}, allOfA},
		"a child":                  {links{"/work/l": "/tmp/a/b/c"}, allOfA},
		"a child that is missing":  {links{"/work/l": "/tmp/a/x/y"}, allOfA},
		"a parent":                 {links{"/work/l": "/root/.cache"}, "/root/.cache/go-build/a/b"},
		"the root":                 {links{"/work/l": "/"}, strings.Join(candidates, " ")},
		"a part of a store":        {links{"/work/l": "/root/.npm/c"}, "/root/.npm/a/b /root/.npm/c"},
		"relative":                 {links{"/work/x/l": "../../../tmp/.//e"}, "/tmp/e"},
		"any name":                 {links{"/work/\n\x1b -> /x": "/tmp/a/\n"}, allOfA},
		"a chain":                  {links{"/work/l": "/opt/l", "/opt/l": "../tmp/l", "/tmp/l": "e"}, "/tmp/e /tmp/l"},
		"a link on the way":        {links{"/work/l": "/tmp/l/c", "/tmp/l": "a/b"}, allOfA + " /tmp/l"},
		"up from a link":           {links{"/work/l": "/opt/l/../e", "/opt/l": "/tmp/a"}, allOfA + " /tmp/e"},
		"a link in the target":     {links{"/work/l": "/tmp/a/d", "/tmp/a/b/l": "/tmp/e"}, "/tmp/a/b/c /tmp/a/b/l /tmp/a/d /tmp/e"},
		"by a read-only mount":     {links{"/work/l": "/data/l", "/data/l": "/tmp/e"}, "/tmp/e"},
		"by a mount in memory":     {links{"/work/l": "/dev/shm/l", "/dev/shm/l": "/tmp/e"}, "/tmp/e"},
		"from a volume inside it":  {links{"/work/node_modules/l": "/tmp/e"}, "/tmp/e"},
		"from a mount of the host": {links{"/work/nested/l": "/tmp/e"}, "/tmp/e"},
		"a loop":                   {links{"/work/l": "/tmp/l", "/tmp/l": "m/x", "/tmp/m": "l"}, "/tmp/l /tmp/m"},
		"itself":                   {links{"/work/l": ".", "/work/m": "m"}, ""},
		"elsewhere":                {links{"/work/l": "/usr/bin", "/work/m": "/proc/self/fd/1"}, ""},
		"from somewhere else":      {links{"/work-old/l": "/tmp/e", "/tmp/l": "e", "/data/l": "/tmp/e"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := addCandidates(withWorkspace(nil, "/srv:/data:ro", "modules:/work/node_modules"))
			s.kernelMounts = []string{"/dev/shm", "/work/nested"}
			for p, target := range c.links {
				s.files[p] = fakeFile{mode: typeSymlink, target: target}
			}
			checkKept(t, s.plan(t), c.want, keptLinkedWorkspace)
		})
	}
}

func TestLinksCountWhereverWorkIsDone(t *testing.T) {
	s := newFakeSandbox(withMounts("/srv:/tmp/host"), fakeFiles{
		"/src/.git/HEAD": {}, "/src/l": {target: "/tmp/a"}, "/tmp/a": {},
		"/tmp/host/l": {target: "../b"}, "/tmp/b": {},
		"/app/l": {target: "/tmp/c"}, "/tmp/c": {},
		"/tmp/job/l": {target: "/tmp/d"}, "/tmp/d": {},
		"/home/dev/notes/l": {target: "/tmp/e"}, "/tmp/e": {},
		"/opt/l": {target: "/tmp/junk"}, "/tmp/junk": {},
	})
	s.workdirs, s.paths = []string{"/", "/app", "/tmp/job"}, map[string]Category{"~/notes": Workspace}
	assert.DeepEqual(t, keptPaths(s.plan(t)), map[string]string{
		"/tmp/a": "linked from a repository", "/tmp/b": "linked from a bind mount",
		"/tmp/c": "linked from a process's working directory", "/tmp/d": "linked from a process's working directory",
		"/tmp/e": "linked from the workspace", "/tmp/job/l": "in a directory that a process works in",
	})
}

func TestAWorkspaceDoesNotKeepTheCachesInOrAroundIt(t *testing.T) {
	for workdir, files := range map[string]fakeFiles{
		"/root":     {"/root/.npm/bin/l": {target: "../a"}},
		"/tmp/work": {"/tmp/work/l": {target: "../../opt"}},
	} {
		var spec dockertest.Container
		spec.Config.WorkingDir = workdir
		s := addCandidates(newFakeSandbox(spec, files))
		s.workdirs = []string{workdir}
		checkKept(t, s.plan(t), "", "")
	}
}

func TestOnlyTheFileSystemsThatMatterAreSearched(t *testing.T) {
	s := withWorkspace(fakeFiles{"/work/l": {target: "/proc/1/cwd"}}, "/srv:/dataset:ro", "cache:/cache")
	s.plan(t)
	assert.DeepEqual(t, s.searched, []string{"/work", "/"})
}

func TestANeededDirectoryStaysEvenIfItIsEmpty(t *testing.T) {
	s := withWorkspace(fakeFiles{
		"/work/l": {target: "/tmp/out"}, "/tmp/out": {mode: typeDirectory}, "/tmp/job/empty": {mode: typeDirectory},
		"/tmp/junk/a": {},
	})
	s.workdirs = []string{"/tmp/job"}
	_, err := s.clean(t, s.plan(t))
	assert.NilError(t, err)
	assert.DeepEqual(t, s.removedDirs, []string{"/tmp/junk"})
}

func TestEverythingStaysIfTheLinksCannotAllBeRead(t *testing.T) {
	const vanished = "find: /work/x: No such file or directory\n"
	for _, c := range []struct{ stdout, stderr, cause string }{
		{stderr: vanished},
		{stdout: "/work/removed\x00\x00"},
		{stderr: "find: /opt: Permission denied\nfind: '/work-old': Permission denied\n"},
		{stderr: vanished + "find: /work/y: Permission denied\n", cause: "root in the sandbox may not read /work/y"},
		{stderr: "find: '/work': Permission denied\n", cause: "root in the sandbox may not read /work"},
		{stderr: "find: /opt: Permission denied\n", stdout: "/work/l\x00/opt/l\n\x00", cause: "root in the sandbox may not read /opt"},
		{stderr: `find: '/w\303': Permission denied`, cause: `find: '/w\303': Permission denied`},
		{stderr: strings.Repeat(vanished, 30_000), cause: "the search for links printed too many errors"},
		{stderr: "can't fork", cause: "can't fork"},
		{stdout: "/work/l\x00/tmp", cause: "the list of links is incomplete"},
		{stdout: "l\x00/tmp\n\x00", cause: "the list of links is incomplete"},
	} {
		s := withWorkspace(fakeFiles{"/tmp/a": {}})
		s.scripts[linksScript] = func(exec dockertest.Exec) int {
			fmt.Fprint(exec.Stderr, c.stderr)
			return prints(c.stdout, 0)(exec)
		}
		want := Path{Path: "/tmp/a", Category: Scratch, Bytes: fileSize, Action: ActionRemove}
		if c.cause != "" {
			want.Action, want.Reason, want.Cause = ActionKeep, "possibly linked from a directory that cannot be read", c.cause
		}
		assert.Check(t, is.DeepEqual(s.plan(t).Paths(), []Path{want}))
	}
}

func TestThereIsNoPlanIfASearchFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, c := range map[string]struct {
			script string
			play   func(dockertest.Exec) int
		}{
			"links to: a script in it exited with code 1":   {linksScript, prints("", 1)},
			"links to: the scan reached its time limit":     {linksScript, hangs(t, "")},
			"process 7 does not show its working directory": {openScript, prints("\x007 (unreachable)/tmp\x00", 0)},
		} {
			s := withWorkspace(fakeFiles{"/tmp/a": {}})
			s.scripts[c.script] = c.play
			_, err := s.tryPlan(t)
			assert.Check(t, is.ErrorContains(err, want))
		}
	})
}

func TestLinksThatWereNotAllFollowedGiveNoResult(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err := (&Scanner{Limit: DefaultLimit}).findNeeded(ctx, &Scan{tree: newTree(places{})}, nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestTheResultListsWhatBecameOfEachFile(t *testing.T) {
	s := withWorkspace(fakeFiles{"/tmp/gone": {}, "/tmp/job/a": {}, "/tmp/linked": {}, "/tmp/stuck": {}, "/data/a": {}})
	plan := s.plan(t)
	assert.Assert(t, is.Len(plan.removals, 4))
	s.files["/work/l"], s.workdirs, s.undeletable = fakeFile{target: "../tmp/linked"}, []string{"/tmp/job"}, "/tmp/stuck"

	scanner, _ := s.scanner(t)
	result, err := scanner.Clean(t.Context(), plan)
	assert.NilError(t, err)
	assert.DeepEqual(t, result.Paths(), []Path{
		{"/tmp/gone", Scratch, fileSize, "removed", "", ""},
		{"/tmp/job/a", Scratch, fileSize, "keep", keptWorkdir, "process 7 works in /tmp/job"},
		{"/tmp/linked", Scratch, fileSize, "keep", keptLinkedWorkspace, "/work/l -> ../tmp/linked"},
		{"/tmp/stuck", Scratch, fileSize, "failed", "", ""},
	})
	assert.DeepEqual(t, slices.Sorted(maps.Keys(s.files)),
		[]string{"/bin/sh", "/data/a", "/tmp/job/a", "/tmp/linked", "/tmp/stuck", "/work/l"})
}

// A sandbox chooses what the scripts print, so no output may crash or hang the client.
func FuzzLinksAndWorkingDirectories(f *testing.F) {
	f.Add("/work/l\x00../tmp/l/..\n\x00/tmp/l\x00l/l\n\x00", "1\n\x007 /tmp/a\x00")
	f.Fuzz(func(t *testing.T, listing, open string) {
		links, _ := parseLinks(listing)
		denied, _ := (&errorMessages{[]byte(open)}).deniedPaths()
		used := inUse{inodes: map[uint64]bool{}}
		_ = used.add(open)
		scan := &Scan{tree: newTree(newPlaces("/work", nil, nil))}
		scan.tree.add("/tmp/a/b", file{})
		needed, _ := traceLinks(t.Context(), scan, used.workdirs, linkListing{links, denied})
		for p, why := range needed {
			assert.Assert(t, strings.HasPrefix(p, "/") && why.keeps() && why.cause != "", "%q", p)
		}
	})
}
