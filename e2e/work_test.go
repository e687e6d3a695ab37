package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// gitImage is the base image with git and a user called agent, which "hack/git-image" loads.
const gitImage = "harness-test/git:1"

// commitFunction lets a script commit a file that has its own name as its content.
const commitFunction = `commit() { echo "$1" >"$1" && git add "$1" && git -c user.name=a -c user.email=a@example.com commit -qm "$1"; }; `

// ownRepository starts a repository in /tmp/own, with the commit "one" and the untracked file "two".
const ownRepository = commitFunction + "git init -q /tmp/own && cd /tmp/own && commit one && echo two >two; "

// withRepository returns the project as a git repository whose sandboxes have git.
func (p *project) withRepository(settings ...string) *project {
	p.t.Helper()
	p.write("harness.yaml", "sandboxes: {"+strings.Join(append(settings, "image: '"+gitImage+"'"), ", ")+"}\n")
	return p.newRepository()
}

// cloneArgs are the arguments of a run that has its own checkout.
func (p *project) cloneArgs(short, script string, flags ...string) []string {
	return append(append([]string{"run", "--clone", "--network", "none", "--name", p.container(short)}, flags...), "sh", "-ec", commitFunction+script)
}

// finished runs a script in a detached sandbox that has its own checkout, and waits for its end.
func (p *project) finished(short, script string, flags ...string) string {
	p.t.Helper()
	p.must(p.cloneArgs(short, script, append(flags, "-d")...)...)
	assert.Equal(p.t, p.docker("wait", p.container(short)), "0")
	return p.container(short)
}

// foreign starts a sandbox with git through plain docker, and waits until a script has run in it. It then idles.
func (p *project) foreign(short, script string, flags ...string) string {
	p.t.Helper()
	name := p.makeContainer([]string{"run", "-d"}, short, gitImage, "set -e; "+script+" echo ready; "+idleScript, append(flags, "--label", "harness.ttl=0"))
	p.awaitLog(name, "ready")
	return name
}

func (p *project) branch(short string) string { return "harness/" + p.container(short) }

// hasOnBranch checks that a branch has files that have their own names as their content.
func (p *project) hasOnBranch(branch string, names ...string) {
	p.t.Helper()
	for _, name := range names {
		r := p.try("git", "show", branch+":"+name)
		assert.Check(p.t, is.Equal(r.stdout+r.stderr, name+"\n"), branch)
	}
}

func (p *project) branches() []string {
	return p.try("git", "for-each-ref", "--format=%(refname:short)", "refs/heads/harness").exits(0).lines()
}

type workRow struct {
	Name, Path, Branch, State, Problem string
	Commits, Files                     int
}

func (p *project) work(flags ...string) []workRow {
	p.t.Helper()
	return rows[workRow](p.must(append([]string{"work", "ls", "--format", "json"}, flags...)...))
}

func TestWorkComesBackAtTheEndOfARun(t *testing.T) {
	p := parallelWithMounts(t).withRepository("workspace: clone")
	p.git("config", "user.name", "A User")
	p.write("README", "changed")
	p.write("sub/.keep", "")
	p.must("-C", "sub", "run", "sh", "-c", "pwd; git config user.name; git status --short").
		says("/workspace\nA User\n", "uncommitted changes to README were left out", "left no work")
	assert.Check(t, is.Len(p.branches(), 0))

	p.harness(p.cloneArgs("a", `[ -z "$(find . ! -user agent)" ]; commit one; echo Dockerfile >Dockerfile; exit 3`, "-u", "agent")...).exits(3).
		says("1 commit and 1 uncommitted file in /workspace, fetched to "+p.branch("a"), "with care: Dockerfile", "git merge "+p.branch("a"))
	p.hasOnBranch(p.branch("a"), "one", "Dockerfile")
	p.must("history", p.container("a")).says("work: 1 commit")
	p.must("work", "diff", p.container("a")).says("+one")
	assert.Check(t, is.DeepEqual(p.must("work", "fetch", p.container("a")).lines(), []string{p.branch("a")}))
	p.hasOnly()

	p.must(p.cloneArgs("kept", "grep changed README; commit two", "--keep", "--with-changes", "-u", "4321:4321")...).says("Kept", "fetched to")
	p.hasOnBranch(p.branch("kept"), "two")
	assert.Check(t, is.Equal(p.read("README"), "changed"))

	p.harness("run", "--clone=nowhere", "true").exits(125).says(`no branch, tag or commit called "nowhere"`)
	p.harness("run", "--clone", "-v", ".:/workspace", "true").exits(125).says("nothing else can be mounted there")
	p.must(p.cloneArgs("mounted", "echo three >three; touch deep/file", "-u", "agent",
		"-v", "./README:/workspace/README", "-v", p.name+":/workspace/deep/modules", "-v", "/workspace/anonymous")...)
	p.hasOnBranch(p.branch("mounted"), "three")
	assert.Check(t, is.Equal(p.read("README"), "changed"), "the checkout was written into a mount")
	p.must("run", "-v", ".:/workspace", "cat", "README").says("changed", "takes the place of sandboxes.workspace")
	p.elsewhere().harness("run", "--clone", "--image", gitImage, "true").exits(125).says("is not in a git repository")
	p.hasOnly("kept")
}

func TestWorkSurvivesAClosedTerminal(t *testing.T) {
	p := parallel(t).withRepository()
	run := p.background(p.cloneArgs("a", "commit one; echo ready; "+idleScript)...)
	run.await("ready")
	run.signal(syscall.SIGHUP)
	p.hasOnBranch(p.branch("a"), "one")
	p.hasOnly()
}

func TestACheckoutGoesToTheImagesWorkingDirectoryOnARemoteEngine(t *testing.T) {
	p := parallel(t)
	p.write("Dockerfile", "FROM "+gitImage+"\nWORKDIR /srv/app\nRUN touch stale\nUSER agent\n")
	p = p.newRepository()
	p.build()
	remote, _ := p.overSSH()
	remote.must(p.cloneArgs("a", "pwd; [ ! -e stale ]; commit one")...).says("/srv/app\n", "1 commit in /srv/app")
	p.hasOnBranch(p.branch("a"), "one")
}

func TestFetchingFromASandboxThatIsAtWork(t *testing.T) {
	p := parallel(t).withRepository("parallel: 4", "workspace: clone")
	name := p.container("a")
	p.write("secret", "made-up")
	p.must(p.cloneArgs("a", `commit one; printf '\033[2J\n' >two; echo ready; `+idleScript, "-d", "-v", "./secret:/workspace/secret")...)
	p.awaitLog(name, "ready")
	assert.Check(t, is.DeepEqual(p.work(), []workRow{{Name: name, Path: "/workspace", Branch: p.branch("a"), State: "unsaved", Commits: 1, Files: 2}}))
	p.must("sandboxes", "inspect", name).says("1 commit and 1 uncommitted file in /workspace, unsaved")
	checks := p.doctor()
	p.checkStatus(checks["work"], "info", "unfetched work in 1 sandbox")
	p.checkStatus(checks["workspace"], "ok", "for the 4 of sandboxes.parallel")
	p.must("work", "diff", "--stat", name).says("2 files changed")
	p.terminal("work", "diff", name).wait().exits(0).says("+one").omits("\x1b[2J")
	assert.Check(t, is.Len(p.branches(), 0))

	second := p.clone("second")
	second.must("work", "fetch", name)
	second.hasOnBranch(p.branch("a"), "one")
	p.docker("pause", name)
	p.must("work", "fetch", name).says(p.branch("a"))
	assert.Check(t, is.Equal(p.work()[0].State, "fetched"))
	p.checkStatus(p.doctor()["work"], "ok")
}

func TestEveryRemovalSavesWork(t *testing.T) {
	p := parallel(t).withRepository()
	p.must("sandboxes", "rm", "-f", p.foreign("forced", ownRepository)).says("1 commit and 1 uncommitted file in /tmp/own, saved")
	p.must("sandboxes", "stop", p.foreign("stopped", ownRepository, "--rm"))
	p.foreign("auto", ownRepository, "--rm")
	p.foreign("volume", ownRepository, "-v", "/tmp")
	p.foreign("private", ownRepository+"chmod 700 . && chown -R 77 .;")
	p.foreign("named", ownRepository, "-v", p.name+":/tmp")
	p.finished("clone", "commit one; echo two >two")

	plan := p.must("prune", "--dry-run", "--min-age", "0")
	plan.says("would be saved in the state directory", "would be fetched to "+p.branch("clone"))
	assert.Check(t, is.Len(p.branches(), 0))
	p.in("far").with("HARNESS_PROJECT="+p.name).must("prune", "-f", "--min-age", "0").says("saved the work of 4 sandboxes")
	p.hasOnly()
	p.hasOnBranch(p.branch("clone"), "one", "two")

	assert.Check(t, is.Len(p.work("--filter", "state=saved"), 5))
	p.checkStatus(p.doctor("--no-probe")["work"], "info", "saved from 5 removed sandboxes")
	for _, short := range []string{"forced", "stopped", "auto", "volume", "private"} {
		p.must("work", "fetch", p.container(short))
		p.hasOnBranch(p.branch(short), "one", "two")
	}
	p.must("work", "rm", p.container("forced"))
	assert.Check(t, is.Len(p.work(), 4))
	p.harness("work", "rm", p.container("forced")).exits(2).says("no saved work")
	p.harness("work", "fetch", p.container("named")).exits(2).says("no work was saved from it")
	assert.Check(t, is.Len(p.marks(), 0))
}

func TestWorkInRepositoriesThatAreOnlyPartlyInTheSandbox(t *testing.T) {
	p := parallelWithMounts(t)
	p.write("Dockerfile", "FROM "+gitImage+"\nRUN "+strings.ReplaceAll(ownRepository, "echo two >two", "commit gone")+"\n")
	p = p.newRepository()
	p.build()
	run := func(short string, args ...string) result {
		return p.must(append([]string{"run", "--network", "none", "--name", p.container(short)}, args...)...)
	}
	run("untouched", "sh", "-c", "echo x >/tmp/x").omits("Work of")
	run("image", "sh", "-c", "cd /tmp/own && rm gone && echo two >two").says("2 uncommitted files in /tmp/own")
	run("worktree", "-v", ".:/src", "sh", "-c", "git -c safe.directory=/src -C /src worktree add -q /tmp/tree && echo two >/tmp/tree/two").
		says("1 uncommitted file in /tmp/tree")
	run("separate", "sh", "-c", "git init -q --separate-git-dir /tmp/git /tmp/files && echo two >/tmp/files/two").says("in /tmp/files, saved")
	// This git is not in the image.
	installed := p.makeContainer([]string{"create"}, "installed", base, ownRepository, nil)
	p.try("sh", "-c", "docker export "+p.bystander("donor", gitImage)+" | tar -x -C .. bin/git lib lib64 && tar -c -C .. bin lib lib64 | docker cp - "+installed+":/").exits(0)
	p.docker("start", "-a", installed)
	p.must("sandboxes", "rm", installed).says("saved")

	for _, short := range []string{"image", "worktree", "separate", "installed"} {
		p.must("work", "fetch", p.container(short))
		p.hasOnBranch(p.branch(short), "two")
	}
	p.try("git", "cat-file", "-e", p.branch("image")+":gone").exits(128)
}

func TestWorkThatCannotBeSavedKeepsItsSandbox(t *testing.T) {
	p := parallel(t).withRepository()
	p.must(p.cloneArgs("no-git", "test -s README; echo x >new", "--image", base)...).says("has no git", "Kept", "docker cp", "--discard-work")
	p.finished("large", "truncate -s 513M large")
	p.foreign("no-room", ownRepository)
	p.write("../full/docker-harness/work", "")
	full := p.with("XDG_STATE_HOME=" + filepath.Join(p.home, "full"))

	items := full.prune("-f", "--min-age", "0", "--include-kept")
	listed := p.sandboxes()
	for short, reason := range map[string]string{"no-git": "no git", "large": "limit of 512MiB", "no-room": "not a directory"} {
		assert.Check(t, is.Equal(items[short].Action, "keep"))
		p.checkVerdict(listed[short], "kept", reason, "--discard-work")
		full.harness("sandboxes", "rm", "-f", p.container(short)).exits(1).says(reason)
	}
	p.checkStatus(p.doctor()["work"], "warn", "cannot be saved in 2 sandboxes")
	assert.Check(t, is.Equal(p.prune("--dry-run", "--min-age", "0")["no-room"].Action, "would-remove"))

	p.must("sandboxes", "rm", "--discard-work", p.container("large"))
	p.prune("-f", "--min-age", "0")
	p.hasOnly("no-git")
	p.prune("-f", "--min-age", "0", "--discard-work")
	p.hasOnly()
	assert.Check(t, is.Len(p.work(), 1))
}

func TestACIJobKeepsASandboxUntilItsWorkIsFetched(t *testing.T) {
	p := parallel(t).withRepository()
	job := p.with("CI=true")
	job.must(p.cloneArgs("idle", "true")...)
	job.must(p.cloneArgs("a", "commit one")...).says("Kept", "CI job")
	p.hasOnBranch(p.branch("a"), "one")
	job.must("--project", p.name+"-another", "work", "fetch", p.container("a"))
	job.prune("-f", "--min-age", "0")
	p.hasOnly("a")
	job.must("work", "fetch", p.container("a"))
	job.prune("-f", "--min-age", "0")
	p.hasOnly()
}

func TestTheRuleForUnsavedWorkAppliesFromAnyDirectory(t *testing.T) {
	p := parallel(t).withRepository("unsaved: keep")
	p.finished("idle", "true")
	name := p.finished("a", "commit one")
	p.checkVerdict(p.elsewhere().sandboxes()["a"], "kept", "sandboxes.unsaved is keep")
	p.elsewhere().prune("-f", "--min-age", "0")
	p.hasOnly("a")
	p.must("work", "fetch", name)
	p.elsewhere().prune("-f", "--min-age", "0")
	p.hasOnly()

	p.write("harness.yaml", "sandboxes: {unsaved: discard, image: '"+gitImage+"'}")
	p.finished("b", "commit one")
	p.elsewhere().prune("-f", "--min-age", "0")
	p.hasOnly()
	assert.Check(t, is.DeepEqual(p.branches(), []string{p.branch("a")}))
}

// The repository's filter runs wherever git reads its files. It writes what it can see there into the work itself.
func TestASandboxsRepositoryIsUntrusted(t *testing.T) {
	p := parallel(t).withRepository()
	marker := filepath.Join(p.home, "ran")
	p.write("report", `touch `+marker+` 2>/dev/null; ls /sys/class/net | grep eth; echo "key=$KEY"; touch /workspace/x 2>/dev/null || echo read-only`)
	p.commit(0)
	p.must("run", "-d", "--clone", "--name", p.container("a"), "-e", "KEY=made-up", "sh", "-ec", `echo started; echo 'seen filter=report' >.gitattributes; touch seen; echo x >seen
		for setting in filter.report.clean core.fsmonitor diff.external core.pager; do git config $setting 'sh report'; done
		cp report .git/hooks/reference-transaction; chmod +x .git/hooks/*`)
	p.docker("wait", p.container("a"))
	p.must("work", "diff", p.container("a"))
	p.must("work", "fetch", p.container("a"))

	assert.Check(t, is.Equal(p.try("git", "show", p.branch("a")+":seen").stdout, "key=\nread-only\n"))
	assert.Check(t, is.Equal(p.docker("logs", p.container("a")), "started"))
	_, err := os.Stat(marker)
	assert.Check(t, os.IsNotExist(err))
}

func TestSeveralAttemptsAtOnce(t *testing.T) {
	p := parallel(t).withRepository()
	p.harness("run", "--count", "2", "true").exits(125).says("--count needs -d")
	p.harness("run", "-d", "--count", "0", "true").exits(125).says("--count")
	p.write("README", "changed")
	r := p.must("run", "-d", "--clone", "--count", "3", "--wait", "-m", "64m", "--network", "none", "--run", p.name,
		"sh", "-c", commitFunction+`for i in $(seq $HARNESS_INDEX); do commit $i; done`)
	assert.Check(t, is.Equal(strings.Count(r.stderr, "left out"), 1), "the repository is packed once")
	p.docker(append([]string{"wait"}, r.lines()...)...)
	p.hasOnly("1", "2", "3")
	compare := func(state string) {
		listed := p.work("--run", p.name)
		assert.Assert(t, is.Len(listed, 3))
		for i, w := range listed {
			assert.Check(t, w.Commits == i+1 && w.Files == i+1 && w.State == state, "%v", w)
		}
	}
	compare("unsaved")
	p.must("sandboxes", "rm", "--run", p.name)
	compare("fetched")
	p.hasOnBranch(p.branch("3"), "1", "2", "3")

	p.bystander("2", base)
	p.harness("run", "-d", "--count", "2", "--name", p.name, "true").exits(125).says("already in use")
	p.hasOnly("1", "2")
}

func TestPruningSandboxesWithoutARepositoryStartsNoContainer(t *testing.T) {
	p := parallel(t)
	p.exited("a", "mkdir -p /tmp/cache && echo x >/tmp/x && touch /tmp/cache/.git /data/.git", "-v", "/data")
	p.exited("b", "true")
	p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
		assert.Check(t, !strings.HasSuffix(r.URL.Path, "/containers/create"))
		return false
	}).prune("-f", "--min-age", "0")
	p.hasOnly()
}

func TestARunThatIsKilledAsItCopiesLeavesNoVolume(t *testing.T) {
	p := parallel(t).withRepository()
	copying := make(chan struct{}, 1)
	run := p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut {
			return false
		}
		copying <- struct{}{}
		return neverAnswer(r)
	}).with("TMPDIR=" + p.home).background(p.cloneArgs("a", "true")...)
	receive(t, "the archive", copying)
	run.kill()
	volume := p.inspect(p.container("a"), "{{range .Mounts}}{{.Name}}{{end}}")
	p.prune("-f", "--min-age", "0")
	p.hasOnly()
	assert.Check(t, !p.exists("volume", volume))
	assert.Check(t, is.Len(p.branches(), 0))
}

// An engine that crashes just after a start can forget that start, although the command has run.
func TestWorkIsSavedFromASandboxWithNoRecordedStart(t *testing.T) {
	p := parallel(t).withRepository()
	starting := make(chan struct{}, 1)
	run := p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
		id := strings.TrimSpace(p.try("docker", "ps", "-aq", "--no-trunc", "--filter", "name="+p.container("a")).stdout)
		if id == "" || !strings.HasSuffix(r.URL.Path, id+"/start") {
			return false
		}
		starting <- struct{}{}
		return neverAnswer(r)
	}).background(p.cloneArgs("a", "true", "-d")...)
	receive(t, "the start", starting)
	run.kill()
	p.write("one", "one\n")
	p.docker("cp", "one", p.container("a")+":/workspace")
	p.prune("-f", "--min-age", "0")
	p.hasOnly()
	p.hasOnBranch(p.branch("a"), "one")
}

func TestFaultsInSavingWork(t *testing.T) {
	p := sweepProject(t).withRepository()
	// where finds the work of a sandbox. It is empty if the work has been lost.
	where := func(short string) string {
		if p.exists("container", p.container(short)) {
			return "sandbox"
		}
		p.harness("work", "fetch", p.container(short))
		if p.try("git", "show", p.branch(short)+":one", p.branch(short)+":two").stdout == "one\ntwo\n" {
			return "branch"
		}
		return ""
	}
	sweep{
		project: p, args: []string{"prune", "-f", "--min-age", "0"},
		prepare: func() map[string]string {
			p.try("git", "branch", "-D", p.branch("clone"), p.branch("own"))
			assert.NilError(t, os.RemoveAll(filepath.Join(p.home, "state")))
			p.finished("clone", "commit one; echo two >two")
			p.foreign("own", ownRepository, "--rm", "-v", "/data")
			return p.namesByID()
		},
		checkIntact: func(request string) {
			assert.Assert(t, where("clone") != "" && where("own") != "", request)
		},
		remainingWork: func() []string {
			helpers := p.try("docker", "ps", "-aq", "--filter", "label=harness.helper.project="+p.name).lines()
			return append(append(helpers, p.existing("clone", "own")...), p.marksOf("unsaved", "volumes")...)
		},
	}.run(t)
}
