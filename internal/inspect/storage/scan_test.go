package storage

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/sandbox"
)

// hangs returns a script that prints some text and then runs until the test ends.
func hangs(t *testing.T, text string) func(dockertest.Exec) int {
	return func(exec dockertest.Exec) int {
		fmt.Fprint(exec.Stdout, text)
		<-t.Context().Done()
		return 0
	}
}

func (s *fakeSandbox) report(t *testing.T) (Report, map[Category]Usage) {
	t.Helper()
	scanner, host := s.scanner(t)
	report, err := scanner.Report(t.Context(), host, time.Hour)
	assert.NilError(t, err)
	usages := map[Category]Usage{}
	for _, usage := range report.Usages {
		usages[usage.Category] = usage
	}
	return report, usages
}

func TestReportListsTheLargestItemsOfEachCategory(t *testing.T) {
	s := newFakeSandbox(withMounts("data:/data"), fakeFiles{
		"/tmp/build/a": {}, "/tmp/build/b/c": {young: true}, "/tmp/x": {inode: 1, links: 2}, "/tmp/y": {inode: 1, links: 2},
		"/root/.npm/a/b": {}, "/root/.npm/c": {}, "/data/a/b/c": {}, "/srv/clone/.git/HEAD": {}, "/opt/codex/key": {},
	})
	s.links = map[string]string{"/root/.codex": "/opt/codex"}
	report, usages := s.report(t)
	assert.NilError(t, report.CannotClean)
	assert.DeepEqual(t, usages[Scratch], Usage{
		Category: Scratch, Cleanability: Safe, Bytes: new(int64(3 * fileSize)), CleanableBytes: new(int64(2 * fileSize)),
		Items: []Item{{"/tmp/build", 2 * fileSize}, {"/tmp/x", fileSize}}, Command: "docker harness clean box scratch",
	})
	assert.DeepEqual(t, usages[PackageStores].Items, []Item{{"/root/.npm", 2 * fileSize}})
	assert.DeepEqual(t, usages[Other].Items, []Item{{"/bin/sh", fileSize}, {"/data/a", fileSize}})
	assert.DeepEqual(t, usages[Repositories].Items, []Item{{"/srv/clone", fileSize}})
	assert.DeepEqual(t, usages[State].Items, []Item{{"/opt/codex/key", fileSize}})
	assert.DeepEqual(t, usages[Trash].Items, []Item{})
	assert.Equal(t, usages[Other].Command, "")
}

func TestLargestCountsTheItemsThatItLeavesOut(t *testing.T) {
	var items []Item
	for size := range int64(11) {
		items = append(items, Item{Name: fmt.Sprint(size), Bytes: size})
	}
	largest, total := Largest(items)
	assert.Equal(t, total, int64(55))
	assert.Assert(t, is.Len(largest, 8))
	assert.Equal(t, largest[0], Item{"10", 10})
}

func TestArchivesAreReadWhenNoScriptCanListTheFiles(t *testing.T) {
	for name, change := range map[string]func(*fakeSandbox){
		"stopped":        func(s *fakeSandbox) { s.Exit("box", 0) },
		"no shell":       func(s *fakeSandbox) { s.OnExec(nil) },
		"a broken shell": func(s *fakeSandbox) { s.scripts[resolveScript] = prints("", 0) },
		"no find":        func(s *fakeSandbox) { s.scripts[listScript] = prints("", 127) },
		"a broken stat":  func(s *fakeSandbox) { s.scripts[listScript] = prints("usage: stat\n", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			spec := withMounts("cache:/root/.npm", "/srv:/tmp/host")
			spec.Files = dockertest.Files{
				"/tmp/a": {Content: "1"}, "/root/.npm/a": {Content: "22"}, "/tmp/host/a": {Content: "4444"},
			}
			s := newFakeSandbox(spec, nil)
			change(s)
			report, usages := s.report(t)
			assert.ErrorContains(t, report.CannotClean, "only in a running sandbox")
			assert.Equal(t, *usages[Scratch].Bytes, int64(1))
			assert.Equal(t, *usages[PackageStores].Bytes, int64(2))
			assert.Equal(t, *usages[Scratch].CleanableBytes, int64(0))
		})
	}
}

func TestNothingRunsInAnotherProjectsSandbox(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{
		Labels: map[string]string{sandbox.LabelProject: "other"}, Files: dockertest.Files{"/tmp/a": {Content: "1"}},
	}, nil)
	_, usages := s.report(t)
	assert.Equal(t, *usages[Scratch].Bytes, int64(1))
	assert.Check(t, is.Len(s.Calls("ExecCreate"), 0))
}

func TestFailuresToReadArchives(t *testing.T) {
	broken := errors.New("the engine is broken")
	spec := withMounts("data:/data")
	spec.State = container.StateExited
	s := newFakeSandbox(spec, nil)
	s.Fail("CopyFromContainer", broken)
	_, usages := s.report(t)
	assert.Assert(t, usages[Other].Partial && usages[Other].Unreadable == 1)

	for _, method := range []string{"ContainerExport", "ContainerInspect"} {
		s.Fail(method, broken)
		scanner, host := s.scanner(t)
		_, err := scanner.Report(t.Context(), host, 0)
		assert.Check(t, is.ErrorIs(err, broken), method)
	}
}

func TestAnArchiveThatIsCutOffIsAnError(t *testing.T) {
	err := new(Scanner).readArchive(&Scan{}, io.NopCloser(strings.NewReader("half a header")), "/", nil)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAScanThatTimesOutIsPartialAndCannotBeCleaned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeSandbox(withMounts("data:/data"), nil)
		s.scripts[listScript] = hangs(t, "1 2 1 8 81a4 5 5 /./tmp/a\n1 3 1 8 81a4 5 5 /./tmp/b\n")
		report, usages := s.report(t)
		assert.ErrorContains(t, report.CannotClean, "time limit")
		assert.Assert(t, report.Scan.TimedOut && usages[Scratch].Partial && *usages[Scratch].Bytes > 0)

		s.Exit("box", 0)
		s.Before("CopyFromContainer", dockertest.Hang)
		report, _ = s.report(t)
		assert.Assert(t, report.Scan.TimedOut)
	})
}

func TestATreeYieldsEveryFileUntilItIsStopped(t *testing.T) {
	files := newTree(newPlaces("", nil, nil))
	for i := range filesPerChunk + 2 {
		files.add(fmt.Sprint("/tmp/", i), file{})
	}
	var last string
	for f := range files.all {
		if last = f.name; last == fmt.Sprint(filesPerChunk) {
			break
		}
	}
	assert.Equal(t, last, fmt.Sprint(filesPerChunk))
}

func BenchmarkReadListing(b *testing.B) {
	var listing strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&listing, "1 %d 1 8 81a4 1700000000 1700000000 /./tmp/dir%d/file%d\n", i, i/100, i)
	}
	for b.Loop() {
		files := newTree(newPlaces("", nil, nil))
		err := readListing(strings.NewReader(listing.String()), func(p string, f file, _ int64) { files.add(p, f) })
		assert.NilError(b, err)
		for range files.all {
			// Finding each file's location is the work that is measured.
		}
	}
}
