package images

import (
	"path/filepath"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// knownCheckouts has the checkout /own, whose files name version 2.0.
type knownCheckouts struct{ worktrees, clones []Checkout }

func (knownCheckouts) Own() Checkout { return Checkout{Dir: "/own", Version: "2.0"} }

func (k knownCheckouts) Worktrees() []Checkout { return append([]Checkout(nil), k.worktrees...) }

func (k knownCheckouts) Read(dir string) Checkout {
	for _, clone := range k.clones {
		if clone.Dir == dir {
			return clone
		}
	}
	return Checkout{Dir: dir}
}

func TestWhichCheckoutsKeepAVersion(t *testing.T) {
	const superseded = "superseded by 2.0"
	old, newer, broken := Checkout{Dir: "/a", Version: "1.0"}, Checkout{Dir: "/a", Version: "3.0"}, Checkout{Dir: "/a", Err: errFault}
	worktrees := func(all ...Checkout) knownCheckouts { return knownCheckouts{worktrees: all} }
	clone := func(c Checkout) knownCheckouts { return knownCheckouts{clones: []Checkout{c}} }
	for name, c := range map[string]struct {
		checkouts knownCheckouts
		// recorded is the version in the mark of /a, if there is one.
		recorded string
		want     string
		// unreadable is set if the image stays only because a checkout cannot be read.
		unreadable bool
	}{
		"a worktree":             {worktrees(old), "", "it is the current version of the checkout at /a", false},
		"a worktree with a mark": {worktrees(old), "1.0", "it is the current version of the checkout at /a", false},
		"two worktrees": {
			worktrees(old, Checkout{Dir: "/b", Version: "1.0"}), "", "it is the current version of the checkouts at /a, /b", false,
		},
		"a clone with a mark":         {clone(old), "0.9", "it is the current version of the checkout at /a", false},
		"a clone without a mark":      {clone(old), "", superseded, false},
		"a clone that has moved on":   {clone(newer), "1.0", superseded, false},
		"a clone that is gone":        {knownCheckouts{}, "1.0", superseded, false},
		"unreadable, without a mark":  {worktrees(broken), "", "the checkout at /a may name it, and cannot be read: a fault", true},
		"unreadable, last at 1.0":     {clone(broken), "1.0", "the checkout at /a last named it, and cannot be read now: a fault", true},
		"unreadable, last at another": {worktrees(broken), "3.0", superseded, false},
	} {
		t.Run(name, func(t *testing.T) {
			f, id := upgraded(t)
			f.project.Checkouts = c.checkouts
			f.addCheckoutMark("/own", "1.0")
			if c.recorded != "" {
				f.addCheckoutMark("/a", c.recorded)
			}
			image := f.judged(id, Policy{IncludeKept: true})
			assert.Check(t, is.Equal(image.Reason, c.want))
			assert.Check(t, is.Equal(image.Verdict.Removable(), c.want == superseded))
			assert.Check(t, is.Equal(image.Unreadable, c.unreadable))
			assert.Check(t, is.Equal(image.NamedElsewhere, c.want != superseded && !c.unreadable))
		})
	}
}

func TestAnUnreadableCheckoutDoesNotKeepAnUntaggedImage(t *testing.T) {
	f, old := upgraded(t)
	f.addVersions("1.0")
	f.project.Checkouts = knownCheckouts{worktrees: []Checkout{{Dir: "/a", Err: errFault}}}
	assert.Equal(t, f.judged(old, defaultPolicy).Verdict, Dangling)
}

func TestIfCheckoutsCannotBeReadTheirMarksCount(t *testing.T) {
	f, old := upgraded(t)
	f.addCheckoutMark(filepath.Join(f.dir, "gone"), "1.0")
	f.addMark("checkout", 0, "path", f.dir, "machine", "another", "image-version", "1.0")
	assert.Equal(t, f.verdict(old), "superseded: superseded by 2.0")

	f.addCheckoutMark(f.dir, "1.0")
	assert.Equal(t, f.verdict(old), "kept: it is the current version of the checkout at "+f.dir)
}

func TestOnlyAVersionFromTheCheckoutsFilesIsRecorded(t *testing.T) {
	f := newFixture(t)
	assert.NilError(t, RecordCheckout(t.Context(), f.api, f.project))
	f.project.Checkouts, f.project.Version = knownCheckouts{}, "from-a-flag"
	assert.NilError(t, RecordCheckout(t.Context(), f.api, f.project))
	assert.Check(t, is.Len(f.marks(), 0))

	f.project.Version = "2.0"
	assert.NilError(t, RecordCheckout(t.Context(), f.api, f.project))
	assert.Check(t, is.DeepEqual(f.marks(), []string{"checkout 2.0"}))

	f.api.Fail("NetworkList", errFault)
	assert.Check(t, is.ErrorIs(RecordCheckout(t.Context(), f.api, f.project), errFault))
}

func TestASuccessfulBuildRecordsItsCheckout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.project.Checkouts = knownCheckouts{}
		f.addCheckoutMark("/own", "1.0")
		f.startBuild("2.0", BuildOptions{})(false)
		assert.DeepEqual(t, f.marks(), []string{"checkout 1.0"})
		f.startBuild("2.0", BuildOptions{})(true)
		assert.DeepEqual(t, f.marks(), []string{"checkout 2.0"})
	})
}
