package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestVerdicts(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "sandboxes: {protect: [architect], keep-failed: 24h}")
	owner := p.owner()
	p.exited("owned", "true", p.labels("--owner", owner.pid())...)
	p.running("orphan", p.deadOwner()...)
	p.running("plain")
	p.running("garbled", "--label", "harness.owner=4121")
	p.created("leased", base, p.labels("--ttl", "1h")...)
	p.running("lapsed", p.labels("--ttl", "0")...)
	p.created("bad-lease", base, "--label", "harness.ttl=soon")
	p.created("architect", base, p.labels("--role", "architect")...)
	p.exited("failed", "exit 3")
	p.exited("done", "true")
	p.created("new", base)

	now := p.sandboxes()
	p.checkVerdict(now["orphan"], "recent", "is gone; started")
	p.checkVerdict(now["new"], "recent", "created")
	later := p.sandboxes("--min-age", "0")
	p.checkVerdict(later["owned"], "in-use", "owner (pid "+owner.pid()+") is alive")
	p.checkVerdict(later["orphan"], "left-over", "is gone")
	p.checkVerdict(later["plain"], "in-use", "running")
	p.checkVerdict(later["garbled"], "in-use", "cannot be read")
	p.checkVerdict(later["leased"], "in-use", "lease lasts")
	p.checkVerdict(later["lapsed"], "left-over", "lease ended")
	p.checkVerdict(later["bad-lease"], "kept", "lease cannot be read")
	p.checkVerdict(later["architect"], "kept", "protected")
	p.checkVerdict(later["failed"], "kept", "exit code 3")
	p.checkVerdict(later["done"], "left-over", "exited (0)")

	p.prune("-f")
	assert.Check(t, is.Len(p.sandboxes(), 11), "a prune took something younger than min-age")
	p.prune("-f", "--min-age", "0")
	p.hasOnly("owned", "plain", "garbled", "leased", "bad-lease", "architect", "failed")
	p.prune("-f", "--min-age", "0", "--include-kept")
	p.hasOnly("owned", "plain", "garbled", "leased", "bad-lease")
	assert.Check(t, is.Len(p.marks(), 0))
}

func TestReusedPID(t *testing.T) {
	p := parallel(t)
	// This is the token of a dead process whose PID now belongs to a newer, living one.
	token := p.deadOwner()[slices.IndexFunc(p.labels(), func(s string) bool { return s == "harness.owner=" })]
	parts := strings.Split(token, ":")
	parts[1] = p.owner().pid()
	p.running("a", "--label", strings.Join(parts, ":"))
	p.checkVerdict(p.sandboxes("--min-age", "0")["a"], "left-over", "another process has its pid")
}

func TestOnlyRealExecsCount(t *testing.T) {
	p := parallel(t)
	dead := p.deadOwner()
	p.docker("exec", "-d", p.running("exec", dead...), "sleep", "3600")
	_, err := p.api().ExecCreate(t.Context(), p.running("unstarted", dead...), client.ExecCreateOptions{Cmd: []string{"true"}})
	assert.NilError(t, err)
	checked := p.running("health", append(dead, "--health-cmd", "sleep 3600", "--health-interval", "100ms", "--health-timeout", "1h")...)
	until(t, "the health check runs", func() bool { return p.inspect(checked, "{{len .ExecIDs}}") == "1" })

	listed := p.sandboxes("--min-age", "0")
	p.checkVerdict(listed["exec"], "in-use", "1 exec")
	p.checkVerdict(listed["unstarted"], "left-over")
	p.checkVerdict(listed["health"], "left-over")
}

func TestOthersAreOnlyRead(t *testing.T) {
	p := parallel(t)
	others := []string{
		p.created("theirs", base, "--label", "harness.project="+p.name+"x"),
		p.created("openshell", base, "--label", "openshell.ai/managed-by=openshell", "--label", "openshell.ai/token=hunter2"),
		p.created("opensandbox", base, "--label", "opensandbox.io/id="+p.container("opensandbox"), "--env", "KEY=hunter2"),
	}
	p.bystander("bystander", base)

	assert.Check(t, is.Len(p.sandboxes(), 0))
	all := p.sandboxes("-a")
	p.checkVerdict(all["theirs"], "other", "belongs to project")
	p.checkVerdict(all["openshell"], "other", "OpenShell")
	p.checkVerdict(all["opensandbox"], "other", "OpenSandbox")
	for _, name := range others {
		p.harness("sandboxes", "rm", "-f", name).exits(1).says("read-only")
		p.harness("limits", "set", "--pids", "9", name).exits(1).says("read-only")
		p.must("sandboxes", "inspect", name).omits("hunter2")
	}
	p.harness("sandboxes", "rm", "-f", p.container("bystander")).exits(2)
	p.prune("-f", "--min-age", "0", "--include-kept")
	p.hasOnly("theirs", "openshell", "opensandbox", "bystander")
}

func TestInheritedLabelsMakeNoSandbox(t *testing.T) {
	p := parallel(t)
	snapshot := p.name + "-snapshot:1"
	p.docker("commit", p.exited("original", "true", p.labels()...), snapshot)
	p.bystander("users-own", snapshot)
	p.created("relabelled", snapshot, p.labels()...)

	p.prune("-f", "--min-age", "0")
	p.hasOnly("users-own")
	assert.Check(t, p.exists("image", snapshot))

	p.docker("rmi", "-f", snapshot)
	p.prune("-f", "--min-age", "0", "--include-kept")
	p.must("limits", "set", "--default", "--pids", "20")
	assert.Check(t, is.Equal(p.caps(p.container("users-own")), "0 0 0 0"))
}

func TestAContainersNameIsNoIDPrefix(t *testing.T) {
	p := parallel(t)
	prefix := p.inspect(p.created("a", base), "{{.Id}}")[:20]
	p.docker("create", "--name", prefix, base)
	defer p.docker("rm", prefix)
	p.harness("sandboxes", "rm", "-f", prefix).exits(2).says("no sandbox")
	p.hasOnly("a")
}

func TestAgeCountsFromTheStop(t *testing.T) {
	p := parallel(t)
	name := p.running("a")
	time.Sleep(4 * time.Second)
	p.docker("kill", name)
	stopped := time.Now()
	row := p.sandboxes("--min-age", "4s")["a"]
	assert.Check(t, is.Contains(row.Reason, "exited (137)"))
	assert.Check(t, row.Verdict == "recent" || time.Since(stopped) > 3*time.Second, row.Reason)
}

func TestSandboxVanishesDuringTheScan(t *testing.T) {
	p := parallel(t)
	p.created("stays", base)
	id := p.inspect(p.created("vanishes", base), "{{.Id}}")
	remove := sync.OnceFunc(func() { p.docker("rm", id) })
	listed := p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, id) {
			remove()
		}
		return false
	}).sandboxes()
	assert.Check(t, is.Len(listed, 1))
	p.checkVerdict(listed["stays"], "recent")
}

func TestUnreadableSandboxIsKept(t *testing.T) {
	p := parallel(t)
	p.created("readable", base)
	id := p.inspect(p.created("unreadable", base), "{{.Id}}")
	faulty := p.withRelay(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodGet && strings.Contains(r.URL.Path, id) && answerWithError(w)
	})
	kept := faulty.prune("-f", "--min-age", "0", "--include-kept")["unreadable"]
	assert.Check(t, is.Contains(kept.Reason, "planted fault"))
	p.hasOnly("unreadable")
}

func TestStopAndRemove(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "sandboxes: {keep-failed: 24h}")
	a := p.running("a", p.labels("--run", "r1")...)
	p.running("b", p.labels("--run", "r1")...)
	c := p.running("c", p.labels("--run", "r2")...)

	p.harness("sandboxes", "rm", c).exits(1).says("in-use", "-f")
	p.harness("sandboxes", "stop", a, "no-such-sandbox").exits(2)
	assert.Check(t, is.Equal(p.inspect(a, "{{.State.Status}}"), "running"))

	p.must("sandboxes", "stop", "--run", "r1")
	p.checkVerdict(p.sandboxes()["a"], "recent", "stopped")
	p.docker("start", a)
	p.docker("kill", a)
	p.checkVerdict(p.sandboxes()["a"], "kept", "failed")

	p.harness("sandboxes", "rm", "--run", "r1").exits(1).says("kept")
	p.hasOnly("a", "c")
	p.must("sandboxes", "rm", "-f", p.inspect(a, "{{.Id}}")[:10], c)
	p.hasOnly()
	assert.Check(t, is.Len(p.marks(), 0))
}

func TestStopWaitsAsLongAsTheEngineSays(t *testing.T) {
	p := parallel(t)
	for flag, want := range map[string]string{"--init": "", "--stop-timeout=-1": "10"} {
		name, asked := p.running("a"+want, flag), make(chan string, 1)
		p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/stop") {
				asked <- r.URL.Query().Get("t")
			}
			return false
		}).must("sandboxes", "stop", name)
		assert.Assert(t, is.Len(asked, 1))
		assert.Check(t, is.Equal(<-asked, want), "the timeout that is sent, with %s", flag)
	}
}

func TestLabelArgsSurviveTheShell(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "limits: {cpus: 500m, memory: 64Mi, pids: 50}")
	const title = `it's "$(touch pwned)" ; *`
	p.with("TITLE="+title).try("sh", "-c",
		`flags=$(docker harness labels --args --title "$TITLE") && eval "docker create --name `+p.container("a")+` $flags `+base+`"`).exits(0)
	assert.Check(t, is.Equal(p.sandboxes()["a"].Title, title))
	assert.Check(t, is.Equal(p.caps(p.container("a")), "500000000 67108864 67108864 50"))
	p.harness("labels", "--title", "a\nharness.project=other").exits(125)
}

func TestOtherRuntimesByTheirOwnNames(t *testing.T) {
	p := parallel(t)
	name, id := p.container("coder"), []string{"--label", "openshell.ai/sandbox-id=" + p.name, "--label", "openshell.ai/token=hunter2"}
	sample := filepath.Join(repository, "internal", "egress", "refusal", "testdata", "openshell.log")
	log, err := os.ReadFile(sample)
	assert.NilError(t, err)
	p.running("main", append(id, "--label", "openshell.ai/sandbox-name="+name)...)
	supervisor := p.runningScript("supervisor", `echo "$LOG" >&2; echo ready; `+idleScript,
		append(id, "--label", "openshell.ai/isolation-role=supervisor", "-e", "LOG="+string(log))...)
	p.awaitLog(supervisor, "ready")

	p.must("sandboxes", "ls", "-a").says("openshell sandbox delete "+name).omits(supervisor, "hunter2")
	assert.Check(t, is.Equal(*p.stats(name)["coder"].PIDs, int64(4)))
	assert.Check(t, is.Len(p.must("refusals", name, "--format", "json").lines(), 8))
	p.try("sh", "-c", "docker harness refusals --from - <"+sample).exits(0).says(`- "203.0.113.7:8443"`, "OpenShell policy").omits("typo.example.net")
}
