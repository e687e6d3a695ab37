package workspace

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Each script leaves the word "precious" somewhere in the repository, and says which branch must then have it.
func TestEveryKindOfWorkComesBack(t *testing.T) {
	for name, c := range map[string]struct{ script, branch string }{
		"a commit":            {"commit precious", ""},
		"an untracked file":   {`mkdir 'a b'; echo precious >"a b/$(printf 'c\nd')"`, ""},
		"a change of a size":  {"git status -s; echo aaaaaaaa >first; git add first; echo precious >first", ""},
		"a staged version":    {"echo precious >first; git add first; echo later >first", ""},
		"only in the index":   {"echo precious >new; git add new; rm new", ""},
		"an added log":        {"echo precious >a.log; git add -f a.log", ""},
		"assumed unchanged":   {"git update-index --assume-unchanged first; echo precious >first", ""},
		"skipped":             {"git update-index --skip-worktree first; echo precious >first", ""},
		"a file to a folder":  {"rm first; mkdir first; echo precious >first/in", ""},
		"a folder to a link":  {"mkdir d; commit d/f; rm -r d; ln -s precious d", ""},
		"a conflict":          {"git checkout -qb x; echo x >first; commit x; git checkout -q -; echo y >first; commit y; ! git merge -q x; echo precious >>first", ""},
		"another branch":      {"git checkout -qb fix/it; commit precious; git checkout -q -", "+fix-it"},
		"HEAD on a branch":    {"git checkout -qb feature; commit precious", ""},
		"a branch left":       {"commit precious; git checkout -q --detach HEAD~; commit other", ""},
		"HEAD elsewhere":      {"commit other; git checkout -q --detach HEAD~; commit precious", "+detached"},
		"a commit left":       {"git checkout -q --detach; commit precious; git checkout -q harness/coder", "+detached"},
		"an older stash":      {"echo precious >first; git stash -q; echo later >first; git stash -q", "+stash-1"},
		"a stashed new file":  {"echo precious >new; git stash -qu", "+stash-0"},
		"an autostash":        {"commit one; echo precious >first; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi --autostash HEAD~ 2>&1", "+stash-auto"},
		"a tag":               {"commit precious; git tag -am v v1; git reset -q --hard HEAD~", "+tag-v1"},
		"an unborn branch":    {"git checkout -q --orphan new; echo precious >first", ""},
		"no index":            {"rm .git/index; echo precious >first", ""},
		"a nested repository": {"git init -q a.log; cd a.log; echo precious >new", ""},
		"a linked worktree":   {"commit other; git worktree add -q --detach tree; echo precious >tree/first", "+tree"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			b := d.clone("coder")
			b.sh(c.script)
			before := b.sh("find . -type f -exec cksum {} + | sort")
			work, err := d.Fetch(t.Context(), b.sandbox())
			assert.NilError(t, err)
			assert.Check(t, is.Contains(sandbox.DescribeWork(work), "harness/coder"+c.branch))
			assert.Check(t, is.Contains(d.sh("git log -p -m main..harness/coder"+c.branch), "+precious"))
			d.prints("git status --short; git fsck --no-dangling 2>&1", "")
			assert.Check(t, is.Equal(b.sh("find . -type f -exec cksum {} + | sort"), before), "reading changed the sandbox")
			for _, w := range d.Look(t.Context(), b.sandbox()) {
				assert.Check(t, is.Equal(w.State, sandbox.WorkFetched))
			}
		})
	}
}

func TestWorkIsCounted(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh("commit one; mkdir -p .github/workflows; commit .github/workflows/ci.yml; echo x >first; git stash -q; rm second; echo x >harness.yaml; echo x >a.log")
	want := sandbox.Work{
		ID: b.id, Name: "coder", Project: "shop", Path: b.dir, State: sandbox.WorkUnsaved,
		Branch: "harness/coder", OtherBranches: []string{"harness/coder+stash-0"}, Repository: d.dir, Base: d.sh("git rev-parse HEAD"),
		Commits: 3, Files: 4, Insertions: 3, Deletions: 1, Uncommitted: 2,
	}
	assert.Check(t, is.DeepEqual(d.Look(t.Context(), b.sandbox()), []sandbox.Work{want}))
	d.prints(branches, "")
	want.State, want.Review = sandbox.WorkFetched, []string{".github/workflows/ci.yml", "harness.yaml"}
	assert.Check(t, is.DeepEqual(b.fetch(), want))
	d.prints("git stash apply -q harness/coder+stash-0; cat first", "x")
}

func TestFetchingAgainFollowsTheSandbox(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh("echo draft >notes")
	b.fetch()
	first := d.sh("git rev-parse harness/coder")
	b.fetch()
	d.prints("git rev-parse harness/coder", first)

	b.sh("commit notes; echo debug >debug")
	b.fetch()
	b.sh("rm debug")
	b.save()
	d.prints(branches+"; git log --format=%s main..harness/coder", "harness/coder notes")

	d.sh("git branch -qD harness/coder")
	b.save()
	d.prints(branches, "harness/coder")
}

func TestFetchingNeverDropsTheUsersCommits(t *testing.T) {
	for name, script := range map[string]string{
		"the user committed":  "git checkout -q harness/coder; commit mine; git checkout -q main",
		"the user amended":    "git checkout -q harness/coder; git commit -q --amend -m mine; git checkout -q main",
		"it is checked out":   "git checkout -q harness/coder",
		"it is in a worktree": "git worktree add -q ../review harness/coder",
		"it is being rebased": "git checkout -q harness/coder; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi main 2>&1",
		"it is a link":        "commit mine; git symbolic-ref refs/heads/harness/coder refs/heads/main",
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			b := d.clone("coder")
			b.sh("commit one")
			b.fetch()
			d.sh(script + "; echo staged >first; git add first; echo unstaged >first")
			const state = "git rev-parse harness/coder main HEAD; cksum .git/index *"
			before := d.sh(state)
			for _, file := range []string{"two", "three"} {
				b.sh("commit " + file)
				assert.Check(t, is.Equal(b.fetch().Branch, "harness/coder+2"))
				d.prints("git show harness/coder+2:"+file, file)
			}
			assert.Check(t, is.Equal(d.sh(state), before))
		})
	}
}

func TestAnEarlierSandboxWithTheSameNameKeepsItsBranch(t *testing.T) {
	d := newDesk(t)
	for _, file := range []string{"one", "two"} {
		b := d.clone("coder")
		b.sh("commit " + file)
		b.save()
		assert.NilError(t, d.fake.Remove(t.Context(), b.id, true))
	}
	d.prints("git show harness/coder:one harness/coder+2:two", "one two")
}

func TestTheSameWorkInTwoSandboxesGetsTwoBranches(t *testing.T) {
	d := newDesk(t)
	for _, name := range []string{"try-1", "try-10"} {
		b := d.clone(name)
		b.sh("export GIT_AUTHOR_DATE='@1 +0000' GIT_COMMITTER_DATE='@1 +0000'; commit same")
		b.save()
	}
	d.prints(branches+"; git rev-list --count harness/try-1...harness/try-10", "harness/try-1 harness/try-10 0")
}

func TestAMountInTheCheckoutHidesOnlyItself(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh("mkdir notes; echo x >notes/saved; echo x >notes.txt; echo x >first; echo x >.env")
	d.fake.Change("coder", func(s *backend.Sandbox) {
		for _, dir := range []string{b.dir + "/notes", b.dir + "/.env", "/elsewhere"} {
			s.Mounts = append(s.Mounts, sandbox.Mount{Type: sandbox.MountBind, Destination: dir})
		}
	})
	b.save()
	d.prints("git diff --name-only main harness/coder", "first notes.txt")
}

func TestStashesAndUnfinishedMergesAreDescribed(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh("for i in 1 2 3; do echo $i >first; git stash -q; done")
	assert.Check(t, is.Equal(b.fetch().Commits, 3))
	b.sh("git checkout -qb x; echo x >first; commit x; git checkout -q -; echo y >first; commit y; ! git merge -q x")
	assert.Check(t, is.Equal(b.fetch().Unfinished, "merge"))
}

func TestASandboxCanWriteOnlyItsOwnBranches(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh(`git checkout -q main; commit one; git checkout -q harness/coder; git branch harness/other main; git branch '$(x);é' main
		git tag v9 main; git update-ref refs/remotes/origin/main main; git replace HEAD main`)
	before := d.sh("git for-each-ref")
	b.fetch()
	assert.Check(t, is.Equal(d.sh("git for-each-ref | grep -v refs/heads/harness/coder"), before))
	d.prints(branches, "harness/coder+-x-é harness/coder+harness-other harness/coder+main harness/coder+tag-v9")
}

func TestObjectsThatFailGitsChecksAreRefused(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh(`tree=$(printf '100644 blob %s\t.GIT\n' "$(git rev-parse HEAD:first)" | git mktree); git branch bad "$(git commit-tree -m bad "$tree")"`)
	before := d.sh("find .git -type f | sort")
	_, err := b.trySave(sandbox.SaveUnsaved)
	assert.Check(t, is.ErrorContains(err, "did not pass git's checks"))
	assert.Check(t, is.Equal(d.sh("find .git -type f | sort"), before))
	assert.Check(t, is.Len(d.saved(), 0))
}

func TestADiffFetchesNothing(t *testing.T) {
	d := newDesk(t)
	b := d.clone("coder")
	b.sh(`commit one; printf '\0\1' >binary; echo more >>first`)
	var patch strings.Builder
	_, err := d.Show(t.Context(), b.sandbox(), Diff{To: &patch, Before: func(_ sandbox.Work, checked bool) { assert.Check(t, checked) }})
	assert.NilError(t, err)
	d.prints(branches+"; ls .git/objects/pack", "")
	_, err = git.Repository{Dir: d.dir}.Feed(t.Context(), patch.String(), "apply")
	assert.NilError(t, err)
	d.prints("cat one first; od -An -b binary", "one first more 000 001")
}

func TestFilesToReview(t *testing.T) {
	for _, name := range strings.Fields(`harness.yaml app/harness.yml Dockerfile a/Dockerfile.dev a/agent.dockerfile Containerfile compose.yaml
		.github/workflows/a.yml .github/actions/a/action.yml .gitlab-ci.yml .circleci/config.yml Jenkinsfile .devcontainer/devcontainer.json`) {
		assert.Check(t, runsOutside().MatchString(name), name)
	}
	for _, name := range strings.Fields("README.md my-harness.yaml .github/CODEOWNERS dockerfile/parse.go composer.yaml") {
		assert.Check(t, !runsOutside().MatchString(name), name)
	}
}
