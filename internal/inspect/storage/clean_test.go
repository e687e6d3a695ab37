package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
)

// removalScript is the command that reads a plan's script from its standard input.
const removalScript = "exec sh"

func (s *fakeSandbox) clean(t *testing.T, plan *Plan) ([]Outcome, error) {
	scanner, _ := s.scanner(t)
	result, err := scanner.Clean(t.Context(), plan)
	if err != nil {
		return nil, err
	}
	return result.Outcomes(), nil
}

// afterRemoval calls a function as soon as the files have been removed.
func (s *fakeSandbox) afterRemoval(then func()) {
	s.scripts[removalScript] = func(exec dockertest.Exec) int {
		s.remove(exec.Stdin)
		then()
		return 0
	}
}

func TestCleanRemovesFilesAndThenTheirDirectories(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{
		"/tmp/a/b/c": {}, "/tmp/d": {}, "/tmp/new": {mode: typeDirectory, young: true}, "/data/e": {},
	})
	outcomes, err := s.clean(t, s.plan(t))
	assert.NilError(t, err)
	assert.DeepEqual(t, Sum(outcomes), Outcome{Removed: 2, FreedBytes: 2 * fileSize})
	assert.DeepEqual(t, slices.Sorted(maps.Keys(s.files)), []string{"/bin/sh", "/data/e", "/tmp/new"})
	assert.DeepEqual(t, s.removedDirs, []string{"/tmp/a/b", "/tmp/a"})
}

func TestCleanKeepsWhatChangedAfterThePlan(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{
		"/tmp/same": {}, "/tmp/opened": {}, "/tmp/written": {}, "/tmp/project/main.go": {}, "/root/.npm/a": {},
	})
	plan := s.plan(t)
	assert.Assert(t, is.Len(plan.removals, 5))
	maps.Copy(s.files, fakeFiles{
		"/tmp/opened": {open: true}, "/tmp/written": {young: true}, "/tmp/project/.git": {},
		"/tmp/moved-here": {}, "/root/.npm/b": {},
	})
	before := len(s.files)

	outcomes, err := s.clean(t, plan)
	assert.NilError(t, err)
	assert.DeepEqual(t, keptBecause(outcomes), map[string]int{
		keptOpen: 1, keptYoung: 1, keptUnplanned: 1, keptStorePrefix + keptUnplanned: 2,
	})
	_, exists := s.files["/tmp/same"]
	assert.Assert(t, !exists && len(s.files) == before-1)
}

func TestCleanCountsWhatIsReallyGone(t *testing.T) {
	s := newFakeSandbox(dockertest.Container{}, fakeFiles{"/tmp/stuck": {}, "/tmp/recreated": {}})
	s.undeletable = "/tmp/stuck"
	s.afterRemoval(func() { s.files["/tmp/recreated"] = fakeFile{inode: 5} })
	outcomes, err := s.clean(t, s.plan(t))
	assert.NilError(t, err)
	assert.DeepEqual(t, Sum(outcomes), Outcome{Removed: 1, Failed: 1, FreedBytes: fileSize})
}

func TestCleanClaimsNothingIfItsLastScanTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeSandbox(dockertest.Container{}, fakeFiles{"/tmp/a": {}})
		s.afterRemoval(func() { s.scripts[listScript] = hangs(t, "") })
		outcomes, err := s.clean(t, s.plan(t))
		assert.NilError(t, err)
		assert.DeepEqual(t, Sum(outcomes), Outcome{Failed: 1})
	})
}

func TestCleanReportsAFailureOfEachStep(t *testing.T) {
	broken := errors.New("the engine is broken")
	for want, c := range map[string]struct {
		breakIt func(*fakeSandbox)
		removed bool
	}{
		"reading its files":      {breakIt: func(s *fakeSandbox) { s.Fail("ExecCreate", broken) }},
		"does not show its open": {breakIt: func(s *fakeSandbox) { s.scripts[openScript] = prints("denied 7\n", 0) }},
		"removing files": {removed: true, breakIt: func(s *fakeSandbox) {
			s.afterRemoval(func() { s.Fail("ExecInspect", broken) })
		}},
		"could not be checked": {removed: true, breakIt: func(s *fakeSandbox) {
			s.afterRemoval(func() { s.Fail("ExecCreate", broken) })
		}},
	} {
		s := newFakeSandbox(dockertest.Container{}, fakeFiles{"/tmp/a": {}})
		plan := s.plan(t)
		c.breakIt(s)
		_, err := s.clean(t, plan)
		assert.Check(t, is.ErrorContains(err, want))
		_, exists := s.files["/tmp/a"]
		assert.Check(t, is.Equal(!exists, c.removed), want)
	}
}

func TestAnInterruptionDoesNotStopTheRemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeSandbox(dockertest.Container{}, fakeFiles{"/root/.npm/a": {}, "/root/.npm/b": {}})
		plan := s.plan(t)
		ctx, interrupt := context.WithCancel(t.Context())
		s.scripts[removalScript] = func(exec dockertest.Exec) int {
			interrupt()
			synctest.Wait()
			s.remove(exec.Stdin)
			return 0
		}
		scanner, _ := s.scanner(t)
		_, err := scanner.Clean(ctx, plan)
		assert.ErrorContains(t, err, "files were removed")
		assert.DeepEqual(t, slices.Collect(maps.Keys(s.files)), []string{"/bin/sh"})
	})
}
