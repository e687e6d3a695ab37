package workspace

import (
	"archive/zip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/sandbox"
)

// cloneOfARemote makes "lib" look as if it had been cloned from a server.
const cloneOfARemote = "git clone -q ../shop lib; cd lib; git remote set-url origin https://me:hunter2@example.com/lib.git; "

func TestWhatIsUnsavedInARepositoryThatTheAgentMade(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"an untouched clone":    {cloneOfARemote, ""},
		"ignored files":         {cloneOfARemote + "echo x >a.log", ""},
		"a clone of a tag":      {`git -C ../shop tag v1; git clone -q --depth 1 -b v1 "file://$PWD/../shop" lib; git -C lib remote set-url origin h.example:lib`, ""},
		"a pushed commit":       {cloneOfARemote + "commit one; git update-ref refs/remotes/origin/main HEAD", ""},
		"an empty repository":   {"git init -q lib", ""},
		"an empty .git":         {"mkdir -p lib/.git; echo x >lib/a", ""},
		"a stray .git file":     {"mkdir lib; echo 'gitdir: ../.git/modules/lib' >lib/.git", ""},
		"a commit":              {cloneOfARemote + "commit one", "1 commit"},
		"a change":              {cloneOfARemote + "echo x >first", "1 uncommitted file"},
		"no commit yet":         {"git init -q lib; echo x >lib/a", "1 uncommitted file"},
		"pushed inside the box": {"git init -q --bare ../inside; git init -q lib; cd lib; commit one; git remote add origin ../../inside; git push -qu origin main", "1 commit"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			b := d.own("box", c.script, "lib/.git")
			var got string
			for _, w := range b.save() {
				assert.Check(t, is.Equal(w.State, sandbox.WorkSaved))
				got = strings.TrimSuffix(w.Contents(), " in "+b.dir+"/lib")
			}
			assert.Check(t, is.Equal(got, c.want))
			assert.Check(t, is.Len(d.saved(), min(len(c.want), 1)))
			d.prints(branches, "")
		})
	}
}

func TestABareRepositoryIsSaved(t *testing.T) {
	d := newDesk(t)
	d.own("box", "git init -q --bare lib.git; git init -q gone; cd gone; commit one; git push -q ../lib.git main", "lib.git").save()
	assert.Check(t, is.Equal(d.FetchSaved(t.Context(), d.saved()[0]).Problem, ""))
	d.prints("git show harness/box+main:one", "one")
}

func TestSavedWorkIsSmallPrivateAndCanBeFetched(t *testing.T) {
	d := newDesk(t)
	d.sh("head -c 2000000 /dev/urandom >large; commit third")
	b := d.own("box", cloneOfARemote+"commit one; echo two >two", "lib/.git")
	b.save()
	b.save()
	saved := d.saved()
	assert.Assert(t, is.Len(saved, 1))
	assert.Check(t, saved[0].Bytes < 4000, saved[0].Bytes)
	place{t, d.Store.Dir}.prints("ls -ld . * | cut -c -10", "drwx------ -rw-------")
	assert.Check(t, !saved[0].Expired(time.Now().Add(SavedPeriod-time.Minute)) && saved[0].Expired(time.Now().Add(SavedPeriod+time.Minute)))

	elsewhere := d.Keeper
	elsewhere.Dir = d.at("../other").dir
	d.sh("git init -q ../other")
	problem := elsewhere.FetchSaved(t.Context(), saved[0]).Problem
	assert.Check(t, is.Contains(problem, "up-to-date clone of https://example.com/lib.git"))
	var patch strings.Builder
	assert.NilError(t, elsewhere.ShowSaved(t.Context(), saved[0], Diff{To: &patch, Stat: true, Before: func(_ sandbox.Work, checked bool) { assert.Check(t, !checked) }}))
	assert.Check(t, is.Contains(patch.String(), "2 files changed"))

	assert.Check(t, is.Equal(d.LookAtSaved(t.Context(), saved[0]).State, sandbox.WorkSaved))
	assert.Check(t, is.Equal(d.FetchSaved(t.Context(), saved[0]).Problem, ""))
	d.prints("git show harness/box:one harness/box:two", "one two")
	assert.Check(t, is.Equal(d.LookAtSaved(t.Context(), saved[0]).State, sandbox.WorkFetched))
}

func TestWorkIsSavedIfItsRepositoryIsGoneOrRefusesIt(t *testing.T) {
	for name, script := range map[string]string{
		"gone":              `rm -rf .git`,
		"another one":       "rm -rf .git; git init -q; commit other",
		"a branch is there": "git branch harness",
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			b := d.clone("coder")
			b.sh("commit one")
			d.sh(script)
			assert.Check(t, is.Equal(b.save()[0].State, sandbox.WorkSaved))
			d.sh("rm -rf .git; git init -q")
			assert.Check(t, is.Equal(d.FetchSaved(t.Context(), d.saved()[0]).Problem, ""))
			d.prints("git show harness/coder:one", "one")
		})
	}
}

func TestReasonsToKeepASandbox(t *testing.T) {
	for want, setUp := range map[string]func(*desk, box){
		"its .git is gone":     func(_ *desk, b box) { b.sh("rm -rf .git") },
		"git cannot read it":   func(_ *desk, b box) { b.sh("echo damaged >.git/index") },
		"HEAD is not a commit": func(_ *desk, b box) { b.sh("rm -rf .git/objects/*") },
		"limit of 512MiB":      func(_ *desk, b box) { b.sh("dd if=/dev/null of=large bs=1048576 seek=513") },
		"its image has no git": func(d *desk, _ box) { d.fake.Break(fake.Read, backend.ErrNoGit) },
		"the disk of a CI job": func(d *desk, _ box) { d.DiskVanishes = true },
		"set XDG_STATE_HOME":   func(d *desk, _ box) { d.sh("rm -rf .git"); d.Store.Dir = "" },
		"cannot be written":    func(d *desk, _ box) { d.sh("rm -rf .git"); d.Store.Dir = d.at("first/work").dir },
	} {
		t.Run(want, func(t *testing.T) {
			d := newDesk(t)
			b := d.clone("coder")
			b.sh("echo x >new")
			setUp(d, b)
			_, err := b.trySave(sandbox.SaveUnsaved)
			assert.Check(t, is.ErrorContains(err, want))
			assert.Check(t, is.ErrorContains(err, "sandboxes rm --discard-work coder"))
		})
	}
}

func TestFetchingLetsASandboxGoThatTheRulesOrACIJobKept(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh("commit one")
	_, err := b.trySave(sandbox.KeepUnsaved)
	assert.Check(t, is.ErrorContains(err, "sandboxes.unsaved is keep"))
	d.prints(branches, "")
	b.fetch()
	d.DiskVanishes = true
	_, err = b.trySave(sandbox.KeepUnsaved)
	assert.NilError(t, err)

	// With the mark, the branch is one that nobody has asked for.
	marked := b.sandbox()
	marked.WorkAtRisk = "it would vanish"
	_, err = d.Foresee(t.Context(), marked, sandbox.SaveUnsaved)
	assert.Check(t, is.ErrorContains(err, "CI job"))
	d.sh("git update-ref refs/remotes/origin/harness/coder harness/coder")
	_, err = d.Foresee(t.Context(), marked, sandbox.SaveUnsaved)
	assert.NilError(t, err)
}

func TestFilesThatCannotBeReadAreReportedAndKept(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	for name, content := range map[string]string{"later": `{"Format": 2}`, "incomplete": `{"Format": 1}`} {
		assert.NilError(t, writeDurably(filepath.Join(store.Dir, name+savedSuffix), 0o700, func(to io.Writer) error {
			archive := zip.NewWriter(to)
			assert.NilError(t, addToZip(archive, manifestFile, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }))
			return archive.Close()
		}))
	}
	assert.NilError(t, os.WriteFile(filepath.Join(store.Dir, "cut.zip"), []byte("PK"), 0o600))
	place{t, store.Dir}.sh("touch new.part; touch -t 200001010000 old.part *.zip")

	all, err := store.List()
	assert.Check(t, is.Len(all, 0))
	for _, want := range []string{"later.zip cannot be read, and is kept: a later release wrote it", "incomplete.zip", "cut.zip"} {
		assert.Check(t, is.ErrorContains(err, want))
	}
	store.Sweep()
	place{t, store.Dir}.prints("ls", "cut.zip incomplete.zip later.zip new.part")
}
