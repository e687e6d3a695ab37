package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/docker/go-units"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

type statsRow struct {
	Name                                           string
	CPUPercent, CPUs                               *float64
	MemoryBytes, MemoryLimitBytes, AnonBytes, PIDs *int64
	OOMKilled                                      bool
}

func (p *project) stats(args ...string) map[string]statsRow {
	p.t.Helper()
	listed := rows[statsRow](p.must(append([]string{"stats", "--no-stream", "--format", "json"}, args...)...))
	return byKey(listed, func(r statsRow) string { return p.shortName(r.Name) })
}

func checkBetween[T int64 | float64](t testing.TB, what string, got, low, high T) {
	t.Helper()
	assert.Check(t, got >= low && got <= high, "%s is %v, not from %v to %v", what, got, low, high)
}

func TestStatsOfKnownLoads(t *testing.T) {
	p := parallel(t)
	holder := p.runningScript("holder", holdMemoryScript, "--memory", "128m", "--memory-swap", "128m")
	p.runningScript("spinner", "while :; do :; done", "--cpus", "0.1")
	stopped := p.created("stopped", base)
	p.awaitLog(holder, "ready")

	all := p.stats()
	assert.Assert(t, is.Len(all, 2))
	checkBetween(t, "anonymous memory", *all["holder"].AnonBytes, 64<<20, 68<<20)
	assert.Check(t, is.Equal(*all["holder"].MemoryLimitBytes, int64(128<<20)))
	assert.Check(t, all["spinner"].MemoryLimitBytes == nil && *all["spinner"].PIDs == 1)
	checkBetween(t, "CPU", *all["spinner"].CPUPercent, 0.5, 35)
	dockers, err := units.RAMInBytes(strings.Fields(p.docker("stats", "--no-stream", "--format", "{{.MemUsage}}", holder))[0])
	assert.NilError(t, err)
	checkBetween(t, "memory", *p.stats(holder)["holder"].MemoryBytes, dockers-1<<20, dockers+1<<20)
	assert.Check(t, p.stats(stopped)["stopped"].MemoryBytes == nil)
	p.must("stats", "--no-stream").says("/ 128MiB", "Total: ", "Room for ").omits("█", "░")

	p.try("docker", "exec", holder, "dd", "if=/dev/zero", "of=/dev/null", "bs=300M", "count=1")
	until(t, "the kill shows", func() bool { return p.stats(holder)["holder"].OOMKilled })
}

func TestLiveStatsFollowSandboxes(t *testing.T) {
	p := parallel(t)
	first := p.running("first")
	live := p.background("stats", "--format", "{{.Name}}={{.CPUPercent}};")
	live.await(first + "=0")
	assert.Check(t, strings.HasPrefix(live.stdout.String(), first+"=;"), "a first sample has no CPU figure")
	p.docker("rm", "-f", first)
	live.await(p.running("second"))
	live.signal(os.Interrupt).exits(130)
	p.terminal("stats").await("░").send("\x03").wait().exits(130)
}

func TestTop(t *testing.T) {
	p := parallel(t)
	const fakeAgent = `printf 'sleep 3600\ntrue' | tee /tmp/claude >/tmp/gopls; sh /tmp/claude --key $TOKEN & `
	name := p.runningScript("a", fakeAgent+holdMemoryScript, "-e", "TOKEN=hunter2", "--cpus", "1")
	p.awaitLog(name, "ready")
	p.docker("exec", "-d", name, "sh", "/tmp/gopls")
	type process struct {
		Kind, Exec, Command string
		RSSBytes            int64
	}
	listed := rows[process](p.must("top", name, "--format", "json"))
	all := byKey(listed, func(r process) string { return r.Command })
	assert.Check(t, is.Equal(all["sh /tmp/claude --key ***"].Kind, "agent-runtime"))
	assert.Check(t, all["sh /tmp/gopls"].Kind == "language-server" && all["sh /tmp/gopls"].Exec != "")
	checkBetween(t, "RSS", slices.MaxFunc(listed, func(a, b process) int { return int(a.RSSBytes - b.RSSBytes) }).RSSBytes, 60<<20, 70<<20)
	r := p.must("top", name).says("└ ", "its own command", "exec ", "anonymous memory", "kernel memory", "throttled", "load of the host").omits("hunter2")
	if p.docker("info", "--format", "{{.CgroupVersion}}") == "2" {
		r.says("CPU pressure", "disk pressure", "swap")
	}
	p.harness("top", p.created("b", base)).exits(1).says("not running")
}

type categoryRow struct {
	Category, Cleanability string
	Bytes, CleanableBytes  *int64
	FreedBytes             int64
	Removed, Kept, Failed  int
	Partial                bool
	Items                  []struct{ Name string }
}

func (p *project) categories(args ...string) map[string]categoryRow {
	p.t.Helper()
	return byKey(rows[categoryRow](p.must(append(args, "--format", "json")...)), func(c categoryRow) string { return c.Category })
}

// fileWritingScript returns a script that writes files. Each is given as PATH=SIZE, with the size in MiB.
func fileWritingScript(files ...string) string {
	var script strings.Builder
	for _, file := range files {
		path, size, _ := strings.Cut(file, "=")
		fmt.Fprintf(&script, "mkdir -p $(dirname %s) && dd if=/dev/zero of=%[1]s bs=1M count=%s 2>/dev/null\n", path, size)
	}
	return script.String()
}

func mebibytes(t testing.TB, what string, got, want int64) {
	t.Helper()
	checkBetween(t, what, got, want<<20, want<<20+100<<10)
}

func TestDiskUsageInsideASandbox(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "storage: {paths: {/data/cache: build-caches}}")
	name := p.runningScript("a", fileWritingScript("/work/src=1", "/tmp/x=2", "/tmp/clone/.git/pack=3",
		"/root/.npm/_cacache/a=4", "/home/dev/.claude/projects/p=5",
		"/root/.claude/settings=6", "/root/.cache/huggingface/hub/m=7", "/data/cache/c=8")+"ln /tmp/x /tmp/y; echo ready; "+idleScript,
		"-w", "/work", "-v", "/data", "-v", "/usr/share:/tmp/host:ro")
	p.awaitLog(name, "ready")
	measure := func() map[string]categoryRow {
		all := p.categories("df", name, "--min-age", "0")
		for i, c := range strings.Fields("workspace scratch repositories package-stores conversations state model-weights build-caches") {
			mebibytes(t, c, *all[c].Bytes, int64(i+1))
			assert.Check(t, !all[c].Partial)
		}
		return all
	}
	running := measure()
	mebibytes(t, "cleanable scratch", *running["scratch"].CleanableBytes, 2)
	assert.Check(t, is.Equal(running["package-stores"].Items[0].Name, "/root/.npm"))
	assert.Check(t, is.Equal(running["model-weights"].Cleanability, "confirm"))
	assert.Check(t, p.categories("df", name, "--timeout", "1ms")["scratch"].Partial)

	p.docker("exec", name, "rm", "/bin/sh")
	measure()
	p.docker("kill", name)
	assert.Check(t, is.Equal(*measure()["scratch"].CleanableBytes, int64(0)))
	p.harness("clean", "-f", name).exits(1).says("not running")
}

func TestCleanTakesOnlyWhatMayGo(t *testing.T) {
	p := parallel(t)
	p.write("Dockerfile", "FROM "+base+"\nRUN dd if=/dev/zero of=/tmp/from-image bs=1M count=9 && touch -d 2020-01-01 /tmp/from-image && sleep 1\n")
	p.build()
	const awkward = `/tmp/a b/$(touch pwned);'"*` + "\n-rf"
	name := p.makeContainer([]string{"run", "-d"}, "a", p.agentImage("dev"), "sleep 1; "+fileWritingScript(
		"/tmp/old=1", "/tmp/open=1", "/tmp/linked=1", "/tmp/clone/.git/pack=1", "/tmp/work/draft=1", "/precious/file=1", "/tmp/host/file=1",
		"/root/.npm/a=2", "/root/.npm/b/c=2", "/root/.cache/pip/old=1", "/root/.cache/huggingface/hub/m=3")+`
		mkdir "/tmp/a b"; echo >"$AWKWARD"; ln /tmp/linked /precious/; ln -s /precious /tmp/link
		mkdir /tmp/moved; echo >/tmp/moved/key; ln -s /tmp/moved /root/.claude; echo >/tmp/lent-git/main.go; echo >/tmp/volume/report
		touch -d 2020-01-01 /tmp/old; touch -d 2099-01-01 /tmp/new /root/.cache/pip/new; sleep 2; echo ready; `+idleScript,
		[]string{"-e", "AWKWARD=" + awkward, "-w", "/tmp/work", "-v", p.home + "/lent:/tmp/host", "-v", "/usr/share:/tmp/lent-git/.git:ro", "-v", "/tmp/volume"})
	p.awaitLog(name, "ready")
	p.docker("exec", "-d", "-u", "1000", name, "sh", "-c", "exec sleep 3600 </tmp/open")
	files := func() string {
		return p.docker("exec", name, "sh", "-c", "find /tmp /root /precious -path /tmp/lent-git/.git -prune -o ! -type d -print | sort | xargs")
	}

	p.harness("clean", "-f", name, "workspace").exits(125).says("never removed")
	p.must("clean", "-f", name).says("Nothing to clean")
	p.write("harness.yaml", "sandboxes: {min-age: 1s}")
	p.must("clean", name).says("dry run", "held open", "changed within min-age", "from the image")
	p.terminal("clean", name, "model-weights").await("downloaded again").await("[y/N]").send("n\n").wait().exits(0)
	cleaned := p.categories("clean", "-f", name)
	mebibytes(t, "freed scratch", cleaned["scratch"].FreedBytes, 1)
	mebibytes(t, "freed stores", cleaned["package-stores"].FreedBytes, 4)
	assert.Check(t, is.Equal(cleaned["scratch"].Removed, 4))
	assert.Check(t, is.Equal(files(), "/precious/file /precious/linked /root/.cache/huggingface/hub/m /root/.cache/pip/new /root/.cache/pip/old /root/.claude "+
		"/tmp/clone/.git/pack /tmp/from-image /tmp/host/file /tmp/lent-git/main.go /tmp/moved/key /tmp/new /tmp/open /tmp/volume/report /tmp/work/draft"))
	mebibytes(t, "freed weights", p.categories("clean", "-f", name, "model-weights")["model-weights"].FreedBytes, 3)
	p.docker("exec", name, "rm", "/tmp/host/file")
}

func TestCleanSparesWhatOnlyLooksRemovable(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "storage: {paths: {/data: other}}")
	const spared = "/root/.cache/go-build/shared /root/.npm/store /tmp/data/file /tmp/origin/HEAD /tmp/origin/objects/pack /work/out/report"
	writeFiles := fileWritingScript(strings.Fields(strings.ReplaceAll(spared+" /tmp/junk ", " ", "=1 "))...)
	const link = "ln -s /tmp/data /data; ln -s /work/out /root/artifacts; "
	name := p.runningScript("a", writeFiles+link+"echo ready; "+idleScript,
		"-w", "/work", "-v", p.name+":/root/.cache/go-build", "--cap-drop", "DAC_OVERRIDE")
	p.docker("create", "--name", p.container("sharer"), "-v", p.name+":/cache", base)
	p.awaitLog(name, "ready")

	p.must("clean", "-f", "--min-age", "0", name, "scratch", "build-caches", "package-stores", "artifacts").says("another container uses", "DAC_OVERRIDE")
	assert.Check(t, is.Equal(p.docker("exec", name, "sh", "-c", "find /root /tmp /work -type f | sort | xargs"), spared))
}

func TestCleanListsItsPathsAndSparesWhatIsWorkedInOrLinked(t *testing.T) {
	p := parallelWithMounts(t)
	const awkward = "/tmp/odd\n\x1b[2J name"
	name := p.runningScript("a", `
		mkdir -p /tmp/job/src/deep /tmp/venv/bin /tmp/v2 /tmp/junk /root/.npm/a /root/.cache/go-build "$AWKWARD"
		touch /tmp/job/Makefile /tmp/venv/bin/python /tmp/venv/lib /tmp/v2/data /tmp/junk/a /root/.npm/a/b /root/.npm/c
		touch /root/.cache/go-build/a "$AWKWARD/a" "$AWKWARD.old"
		ln -s v2 /tmp/current; echo ready; `+idleScript,
		"-e", "AWKWARD="+awkward, "-w", "/work", "-v", p.dir+":/work")
	for link, target := range map[string]string{
		"python": "/tmp/venv/bin/python", "data": "../tmp/current/data", "package": "/root/.npm/a", "caches": "/root/.cache",
		"odd\nlink": awkward,
	} {
		assert.NilError(t, os.Symlink(target, p.dir+"/"+link))
	}
	p.awaitLog(name, "ready")
	p.docker("exec", "-d", "-u", "1000", "-w", "/tmp/job/src/deep", name, "sleep", "3600")
	until(t, "the process runs", func() bool { return strings.Contains(p.docker("exec", name, "ps"), "1000 ") })
	type path struct{ Path, Action, Reason string }
	clean := func(flag string) map[string]path {
		listed := rows[path](p.must("clean", flag, "--paths", "--min-age", "0", "--format", "json", name))
		return byKey(listed, func(r path) string { return r.Path })
	}

	p.must("clean", "--paths", "--min-age", "0", name).omits("\x1b").
		says(`/tmp/odd\n\x1b[2J name.old`, "works in /tmp/job/src/deep", "(/work/data -> ../tmp/current/data)", "Would remove 2 files")
	p.must("clean", "--paths", "--min-age", "0", "--format", "{{.Action}} {{.Path}}", name).says("remove /tmp/junk/a\n").omits("\x1b")
	p.harness("clean", "--format", "{{.Path}}", name).exits(125).says("--format: ")
	planned, done := clean("--dry-run"), clean("-f")
	for _, file := range []string{"/tmp/junk/a", awkward + ".old"} {
		assert.Check(t, planned[file].Action == "remove" && done[file].Action == "removed", "%q", file)
		p.try("docker", "exec", name, "test", "-e", file).exits(1)
	}
	const linked = "linked from the workspace"
	for file, reason := range map[string]string{
		"/tmp/job/Makefile": "in a directory that a process works in", "/root/.npm/c": "in a store with a file that is " + linked,
		"/tmp/venv/lib": linked, "/tmp/current": linked, "/tmp/v2/data": linked, "/root/.cache/go-build/a": linked,
		awkward + "/a": linked,
	} {
		assert.Check(t, is.Equal(done[file], path{file, "keep", reason}))
		p.docker("exec", name, "test", "-e", file)
	}
	p.docker("exec", name, "test", "-d", "/tmp/job/src/deep")

	p.docker("kill", name)
	p.harness("clean", "-f", "--paths", name).exits(1).says("not running")
}

func TestCleanKeepsEverythingIfItCannotReadTheWorkspace(t *testing.T) {
	p := parallel(t)
	name := p.runningScript("a", "touch /tmp/junk; mkdir -m 0 /elsewhere /work/private; echo ready; "+idleScript,
		"-w", "/work", "--cap-drop", "ALL")
	p.awaitLog(name, "ready")
	p.must("clean", "-f", "--paths", "--min-age", "0", name).says("may not read /work/private", "Nothing to clean")
	p.docker("exec", name, "rmdir", "/work/private")
	p.must("clean", "-f", "--min-age", "0", name).says("Removed 1 file")
}

func TestDiskUsageOfTheProject(t *testing.T) {
	p := parallel(t)
	p.writeRandomFile("shared", 8<<20)
	p.write("Dockerfile", "FROM "+base+"\nCOPY shared /\nARG V\nRUN head -c 1048576 /dev/urandom >/own\n")
	p.atVersion("1.0").build("--build-arg", "V=1")
	p.atVersion("1.1").build("--build-arg", "V=2", "--no-prune")
	p.exited("done", fileWritingScript("/layer=2", "/data/file=3"), "-v", "/data")
	script := fileWritingScript("/layer=4", "/named/file=5") + "echo ready; " + idleScript
	p.awaitLog(p.runningScript("busy", script, "-v", p.name+":/named"), "ready")

	all := p.atVersion("1.1").categories("df", "--min-age", "0")
	// The containerd store has a packed copy of each layer too.
	copies := int64(1)
	if p.usesContainerdStore() {
		copies = 2
	}
	checkBetween(t, "current images", *all["current-images"].Bytes, copies*9<<20, copies*14<<20)
	for name, want := range map[string][2]int64{"left-over-sandboxes": {2, 2}, "in-use-sandboxes": {4, 0}, "volumes": {8, 3}} {
		mebibytes(t, name, *all[name].Bytes, want[0])
		mebibytes(t, "cleanable "+name, *all[name].CleanableBytes, want[1])
	}
	// How much of it a prune frees depends on whether the build cache holds it too.
	mebibytes(t, "old-images", *all["old-images"].Bytes, copies)
	remote := p.atVersion("1.1").withRelay(func(http.ResponseWriter, *http.Request) bool { return false })
	assert.Check(t, is.Regexp(`logs +\d+B`, remote.must("df").says("docker harness prune", "free of", "should be free").stdout))
}
