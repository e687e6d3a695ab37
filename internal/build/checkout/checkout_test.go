package checkout

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

func mark(machine, dir, version string) marks.Mark {
	fields := map[marks.Field]string{marks.Machine: machine, marks.Path: dir, marks.Version: version}
	return marks.Mark{Kind: marks.Checkout, Project: "shop", Fields: fields}
}

func TestRecordReplacesOnlyTheCheckoutsOwnMarks(t *testing.T) {
	api, here := dockertest.New(), owner.Machine()
	read := func() marks.Set {
		index, err := marks.Read(t.Context(), engine.Marks(api), marks.Filter{Project: "shop"})
		assert.NilError(t, err)
		return index.Project()
	}
	recorded := func() (all []string) {
		for _, m := range read() {
			all = append(all, m.Fields[marks.Path]+" "+m.Fields[marks.Version]+" "+m.Fields[marks.Machine])
		}
		slices.Sort(all)
		return all
	}
	// Two commands that ran at the same time have each left a mark for /a.
	for _, m := range []marks.Mark{mark(here, "/a", "1"), mark(here, "/a", "1"), mark(here, "/b", "1"), mark("other", "/a", "0")} {
		_, err := marks.Put(t.Context(), engine.Marks(api), m, nil)
		assert.NilError(t, err)
	}
	for _, version := range []string{"1", "2"} {
		assert.NilError(t, Record(t.Context(), api, "shop", "/a", version, read()))
		assert.DeepEqual(t, recorded(), []string{"/a 0 other", "/a " + version + " " + here, "/b 1 " + here})
	}

	fault := errors.New("a fault")
	api.Fail("NetworkCreate", fault)
	assert.NilError(t, Record(t.Context(), api, "shop", "/a", "2", read()), "an unchanged mark was written again")
	assert.ErrorIs(t, Record(t.Context(), api, "shop", "/a", "3", read()), fault)
	assert.Check(t, is.Contains(recorded(), "/a 2 "+here))
}

func TestObsolete(t *testing.T) {
	here, dir := owner.Machine(), t.TempDir()
	gone, loop := filepath.Join(dir, "gone"), filepath.Join(dir, "loop")
	assert.NilError(t, os.Symlink(loop, loop))
	otherKind, unknownFormat := mark(here, gone, "1"), mark(here, gone, "1")
	otherKind.Kind, unknownFormat.Unknown = marks.Build, true
	for name, c := range map[string]struct {
		mark marks.Mark
		age  time.Duration
		want string
	}{
		"the directory exists":            {mark(here, dir, "1"), 365 * units.Day, ""},
		"the directory is gone":           {mark(here, gone, "1"), 0, "its checkout, " + gone + ", is gone"},
		"the directory cannot be checked": {mark(here, loop, "1"), 365 * units.Day, ""},
		"another machine, recently":       {mark("other", gone, "1"), 30 * units.Day, ""},
		"another machine, long ago": {
			mark("other", dir, "1"), 31 * units.Day, "it records a checkout on another machine, and was written 31d ago",
		},
		"another kind of mark": {otherKind, 0, ""},
		"an unknown format":    {unknownFormat, 0, ""},
	} {
		assert.Check(t, is.Equal(ObsoleteReason(c.mark, c.mark.Created.Add(c.age)), c.want), name)
	}
}
