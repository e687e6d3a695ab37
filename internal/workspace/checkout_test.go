package workspace

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/workspace/clone"
)

func TestACheckoutHasWhatWasCommittedAndNothingPrivate(t *testing.T) {
	d := newDesk(t)
	d.sh(`mkdir -p "a dir/deep"; printf x >"a dir/deep/$(printf 'line\nbreak é')"; echo x >run; chmod +x run; ln -s run link
		printf 'run export-ignore\n*.bat eol=crlf\n*.u16 working-tree-encoding=UTF-16LE\n' >.gitattributes
		printf 'a\n' >x.bat; printf 'a\0' >x.u16; commit third; git tag -am v1 v1
		git checkout -qb private; commit hidden; git checkout -q main
		git remote add origin https://me:hunter2@example.com/shop.git?key=hunter2; git remote add ssh git@example.com:shop
		git config http.extraheader 'Authorization: hunter2'; git config user.name 'A "B" \ C'
		echo hunter2 >.git/hooks/pre-commit; echo hunter2 >secret.log; echo hunter2 >untracked; echo hunter2 >>first`)
	before := d.sh("find .git -type f | sort | xargs cksum")
	b := d.cloneFrom(d.at("a dir"), "coder", clone.Options{})

	b.prints("git status --short --branch; git fsck 2>&1; git describe; git log --format=%s", "## harness/coder v1 third second first")
	b.prints("test -x run; readlink link; od -An -c x.bat x.u16", `run a \r \n a \0`)
	b.prints("git remote get-url origin; git remote get-url ssh; git config --local user.email", "https://example.com/shop.git git@example.com:shop test@example.com")
	b.prints("grep -rl hunter2 . || true; git cat-file --batch-all-objects --batch | grep -ac hidden || true", "0")
	assert.Check(t, is.Contains(b.notes, "uncommitted changes to first were left out"))
	assert.Check(t, is.Contains(b.notes, "untracked files were left out: untracked"))
	assert.Check(t, is.Equal(d.sh("find .git -type f | sort | xargs cksum"), before))
	assert.Check(t, is.Len(b.save(), 0))
	d.prints(branches, "")
}

func TestWorkComesBackFromEveryKindOfClone(t *testing.T) {
	for name, setUp := range map[string]string{
		"worktree":       "git worktree add -q ../source",
		"detached":       "git clone -q . ../source; cd ../source; git checkout -q --detach; commit only-here",
		"shallow":        `git clone -q --depth 1 "file://$PWD" ../source`,
		"partial":        `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../source`,
		"partial, empty": `git config uploadpack.allowFilter true; git clone -q --no-checkout --filter=tree:0 "file://$PWD" ../source`,
		"shared":         "git clone -q --shared . ../source",
		"sha256":         "git init -q --object-format=sha256 ../source; cd ../source; commit second",
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			d.sh("git rm -q first; commit third; " + setUp)
			source := d.at("../source")
			b := d.cloneFrom(source, "coder", clone.Options{})
			b.prints("git status --short; git fsck --no-dangling 2>&1; cat second", "second")
			b.sh("commit new; echo more >>second")

			work := b.save()
			assert.Assert(t, is.Len(work, 1))
			source.prints("git show harness/coder:second harness/coder:new; git rev-list --count HEAD..harness/coder", "second more new 2")
			assert.Check(t, is.Len(d.saved(), 0))
		})
	}
}

func TestACheckoutOfAnotherRef(t *testing.T) {
	d := newDesk(t)
	d.cloneFrom(d.place, "coder", clone.Options{Ref: "main~1"}).prints("ls", "first")
	for _, c := range []struct {
		options clone.Options
		want    string
	}{
		{clone.Options{Ref: "mian"}, `no branch, tag or commit called "mian"`},
		{clone.Options{Ref: "--all"}, "is not a branch"},
		{clone.Options{Ref: "main~1", WithChanges: true}, "cannot be added to main~1"},
	} {
		_, err := clone.Pack(t.Context(), d.dir, c.options)
		assert.Check(t, is.ErrorContains(err, c.want))
	}
	d.sh("git init -q ../empty")
	_, err := clone.Pack(t.Context(), d.at("../empty").dir, clone.Options{})
	assert.Check(t, is.ErrorIs(err, clone.ErrNoCommit))
}

func TestChangesThatCameAlongAreNotTheSandboxsWork(t *testing.T) {
	d := newDesk(t)
	d.sh("echo changed >first; rm second; echo added >added; git add added; echo left >untracked")
	before := d.sh("find .git -type f | sort | xargs cksum")
	b := d.cloneFrom(d.place, "coder", clone.Options{WithChanges: true})
	assert.Check(t, is.Equal(d.sh("find .git -type f | sort | xargs cksum"), before))
	b.prints("git status --short --no-renames; cat first; git fsck --no-dangling 2>&1", "A added M first D second changed")
	assert.Check(t, is.Len(b.save(), 0))

	d.sh("git commit -qam mine; echo later >first")
	assert.Check(t, is.Len(b.save(), 0))
	d.sh("git reset -q --hard HEAD~")
	assert.Check(t, is.Len(b.save(), 1), "the sandbox has the only copy now")

	b.sh("echo again >>first")
	b.fetch()
	d.prints("git show harness/coder:first harness/coder:added; git rev-list --count ..harness/coder", "changed again added 1")
}

func TestSubmodulesComeAlongAndTheirWorkComesBack(t *testing.T) {
	d := newDesk(t)
	d.sh(`git init -q ../lib; (cd ../lib; commit code); git submodule -q add ../lib vendor/lib; git submodule -q add ../lib absent
		git commit -qm submodules; git submodule -q deinit absent`)
	b := d.clone("coder")
	assert.Check(t, is.Contains(b.notes, "not on this machine: absent"))
	b.prints("git status --short; cat vendor/lib/code; git submodule status | cut -c 1", "code -")
	assert.Check(t, is.Len(b.save(), 0))

	b.sh("cd vendor/lib; commit fix; echo more >>code")
	assert.Check(t, is.Len(b.save(), 2))
	d.at("vendor/lib").prints("git show harness/coder:fix harness/coder:code", "fix code more")
	assert.Check(t, is.Equal(d.sh("git rev-parse harness/coder:vendor/lib"), b.sh("git -C vendor/lib rev-parse HEAD")))
}

func TestWorkInASubmoduleThatIsRemovedOrEmpty(t *testing.T) {
	d := newDesk(t)
	d.sh(`git init -q ../lib; (cd ../lib; commit code); git submodule -q add ../lib lib; git submodule -q add ../lib absent
		git commit -qm submodules; git submodule -q deinit absent`)
	b := d.clone("coder")
	b.sh("(cd lib; commit fix); git commit -qam bump; git submodule -q absorbgitdirs 2>&1; git submodule -q deinit -f lib; echo new >absent/new")
	work := b.save()
	assert.Assert(t, is.Len(work, 2))
	d.prints("git show harness/coder:absent/new; git -C lib show "+work[1].Branch+":fix", "new fix")
}

func TestWorkInTheSubmoduleOfAWorktreeOutlastsThatWorktree(t *testing.T) {
	d := newDesk(t)
	d.sh(`git init -q ../lib; (cd ../lib; commit code); git submodule -q add ../lib lib; git commit -qm submodule
		git worktree add -q ../tree; git -C ../tree submodule -q update --init`)
	b := d.cloneFrom(d.at("../tree"), "coder", clone.Options{})
	b.sh("cd lib; commit fix")
	b.save()
	d.sh("git worktree remove --force ../tree")
	assert.Check(t, is.Equal(d.FetchSaved(t.Context(), d.saved()[0]).Problem, ""))
	d.prints("git -C lib show harness/coder:fix", "fix")
}

func TestAnImageWithoutGitGetsTheSameFiles(t *testing.T) {
	d := newDesk(t)
	d.sh(lfsFunctions + `git init -q ../lib; (cd ../lib; commit code); git submodule -q add ../lib a/lib; ln -s first link; chmod +x first
		echo '*.bin filter=lfs' >.gitattributes; pointer here >here.bin; commit third
		mkdir -p "$(dirname "$(object here)")"; printf here >"$(object here)"`)
	const describe = "git status --short; cat here.bin a/lib/code; readlink link; test -x first && ! test -x second && ls"
	want := d.clone("with").sh(describe)
	assert.Check(t, is.Contains(want, "herecode\nfirst"))
	d.imageLacksGit = true
	assert.Check(t, is.Equal(d.clone("without").sh(describe), want))
}

// lfsFunctions store a file as Git LFS does, which does not have to be installed for that.
const lfsFunctions = `
id() { printf %s "$1" | sha256sum | cut -c -64; }
object() { echo ".git/lfs/objects/$(id "$1" | cut -c 1-2)/$(id "$1" | cut -c 3-4)/$(id "$1")"; }
pointer() { printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$(id "$1")" ${#1}; }
`

func TestLFSFilesComeAlongAndComeBack(t *testing.T) {
	d := newDesk(t)
	d.sh(lfsFunctions + `echo '*.bin filter=lfs -text' >.gitattributes; pointer here >here.bin; pointer absent >absent.bin; commit lfs
		mkdir -p "$(dirname "$(object here)")"; printf here >"$(object here)"`)
	b := d.clone("coder")
	assert.Check(t, is.Contains(b.notes, "not on this machine: absent.bin"))
	b.prints("git status --short; cat here.bin; echo; head -c 7 absent.bin", "here version")
	b.prints("rm here.bin; git checkout -q here.bin; cat here.bin", "here")
	assert.Check(t, is.Len(b.save(), 0))

	b.sh("printf committed >new.bin; git add new.bin; git commit -qm new; printf edited >here.bin")
	b.save()
	d.prints(lfsFunctions+`cat "$(object committed)"; echo; cat "$(object edited)"`, "committed edited")
	assert.Check(t, is.Equal(d.sh("git show harness/coder:here.bin"), d.sh(lfsFunctions+"pointer edited")))
}

func TestMountingAWorktreeMountsItsGitDirectory(t *testing.T) {
	d := newDesk(t)
	d.sh("git worktree add -q ../feature")
	plain, err := clone.NewMount(t.Context(), d.dir, "/workspace")
	assert.NilError(t, err)
	assert.Check(t, is.DeepEqual(plain.Binds, []string{d.dir + ":/workspace"}))

	linked, err := clone.NewMount(t.Context(), d.at("../feature").dir, "/workspace")
	assert.NilError(t, err)
	assert.Check(t, is.Equal(strings.ReplaceAll(strings.Join(linked.Binds, " "), d.at("..").dir, ""),
		"/feature:/workspace /shop/.git:/shop/.git /shop/.git/worktrees:/shop/.git/worktrees:ro "+
			"/shop/.git/worktrees/feature:/shop/.git/worktrees/feature /feature/.git:/feature/.git:ro"))
}

func TestTheSizeOfACheckout(t *testing.T) {
	d := newDesk(t)
	d.sh("head -c 1000000 /dev/urandom >large; git add large; git commit -qm large")
	size, err := clone.Size(t.Context(), d.dir)
	assert.NilError(t, err)
	assert.Check(t, size > 2_000_000 && size < 2_100_000, size)
}
