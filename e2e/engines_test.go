//go:build throwaway

package e2e

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// This file tests the engines that differ from an ordinary Docker in what they can do or tell.

func TestRootlessWithoutCgroupsGivesNoFalseFigure(t *testing.T) {
	t.Parallel()
	p := newThrowawayOf(t, "rootless").project()
	p.loadGitImage()
	p.withRepository()
	p.write("harness.yaml", "sandboxes: {image: '"+gitImage+"', min-age: 0}\nlimits: {cpus: 1}")
	const warning = "cannot enforce these limits"
	name := p.container("a")
	p.must("run", "-d", "-m", "32m", "--name", name, "sleep", "3600").says(warning, "cpus 1, memory 32MiB").omits("not known")
	// Another program may have asked for limits all the same.
	p.running("b", "--memory", "32m", "--pids-limit", "50")

	p.must("limits", "ls").says(warning, "1 (not enforced)").omits("32MiB", "above")
	p.must("limits", "apply").says(warning).omits("is within")
	p.harness("limits", "set", "--memory", "64m", name).exits(1).says(warning)
	p.must("sandboxes", "inspect", p.container("b")).omits("MemoryBytes")
	p.must("stats", "--no-stream").says("an unknown amount", "has no cgroups").omits("%", "32MiB")
	p.must("stats", "--no-stream", "--format", "json").omits("CPU", "Bytes", "PIDs")
	p.harness("top", name).exits(1).says("has no cgroups")
	p.harness("run", "--wait", "true").exits(125).says("--wait cannot be used", "has no cgroups")
	checks := p.doctor("--no-probe")
	p.checkStatus(checks["engine"], "ok", "rootless")
	p.checkStatus(checks["limits"], "warn", warning)
	p.checkStatus(checks["oom"], "skip", "has no cgroups")

	p.must(p.cloneArgs("c", "commit c; echo ready; exec sleep 3600", "-d")...)
	p.awaitLog(p.container("c"), "ready")
	p.must("sandboxes", "rm", "-f", p.container("c"))
	p.hasOnBranch(p.branch("c"), "c")
}

func TestGVisorSaysWhatCannotBeKnown(t *testing.T) {
	t.Parallel()
	p := newThrowawayOf(t, "gvisor").project()
	p.loadGitImage()
	p.withRepository()
	p.write("harness.yaml", "sandboxes: {image: '"+gitImage+"', min-age: 0}\nlimits: {memory: 1g}")
	const work = "git init -q /other; cd /other; commit other; echo ready; exec sleep 3600"
	start := func(short string) string {
		p.must("run", "-d", "--name", p.container(short), "sh", "-ec", commitFunction+work).says("may drop all of this sandbox's files")
		p.awaitLog(p.container(short), "ready")
		return p.container(short)
	}
	name := start("a")
	p.must("verify", name).says("they are not checked").omits("not confined")
	p.harness("top", name).exits(1).says("kernel of its own")
	p.must("stats", "--no-stream", "--format", "json").says("MemoryBytes").omits("PIDs")
	p.must("df").omits("GB ")
	p.harness("limits", "set", "--default", "--memory", "2g").exits(1).says("give them to a new sandbox").omits("Subcommands")
	p.harness("cp", name+":/other/other", ".").says("is in no volume")
	checks := p.doctor()
	p.checkStatus(checks["limits"], "ok", "was not tested")
	assert.Check(t, !strings.Contains(p.withRelay(func(http.ResponseWriter, *http.Request) bool { return false }).doctor()["disk"].Detail, "0B"))

	// The work that the stop would drop is saved before it, whichever command stops the sandbox.
	p.must("work", "diff", name).says("+other")
	p.must("sandboxes", "release", name)
	p.must("prune", "-f").says("work: 1 commit in /other")
	p.must("sandboxes", "stop", start("b")).says("/other")
	p.must("sandboxes", "rm", "-f", start("c"))
	assert.Check(t, is.Len(p.work(), 3))
	p.must("work", "diff", p.container("b")).says("+other")
	fetched := p.must("work", "fetch", p.container("b")).omits("has no work").lines()
	assert.Assert(t, is.Len(fetched, 1))
	p.hasOnBranch(fetched[0], "other")

	// What a sandbox has now replaces what an earlier stop saved.
	again := p.container("again")
	p.must("run", "-d", "--name", again, "-v", "/data", "sh", "-ec", commitFunction+
		"word=first; [ ! -e /data/ran ] || word=second; touch /data/ran; git init -q /other; cd /other; commit $word; echo ready $word; exec sleep 3600")
	p.awaitLog(again, "ready first")
	p.must("sandboxes", "stop", again).says("/other")
	p.docker("start", again)
	p.awaitLog(again, "ready second")
	p.hasOnBranch(p.must("work", "fetch", again).lines()[0], "second")

	p.docker("kill", start("lost"))
	const lost = "may have dropped the files"
	p.checkVerdict(p.sandboxes()["lost"], "left-over", lost)
	p.must("sandboxes", "inspect", "--format", "{{.Work}}", p.container("lost")).says("not known", lost)
	p.must("work", "fetch", p.container("lost")).says(lost)

	p.must(p.cloneArgs("clone", "commit a")...).says(lost)
	p.hasOnBranch(p.branch("clone"), "a")
	p.must("history", p.container("clone")).says(lost)
	p.must(p.cloneArgs("empty", "true")...).says(lost, "no work in its checkout")
	p.must("run", "-v", "/data", "true").says("files outside its mounts")
	p.harness("run", "--timeout", "1s", "sleep", "3600").exits(124).says("timed out")
	p.write("harness.yaml", "sandboxes: {image: '"+gitImage+"', setup: 'true'}")
	p.must("run", "-d", "sleep", "3600")
}

func TestEnginesInAVMOfTheirOwn(t *testing.T) {
	e, p := alone(t)
	p.withBase("")
	name := p.container("a")
	p.must("run", "-d", "--name", name, "sleep", "3600")
	as := func(key, value string) *project {
		return p.withEngineInfo(func(info map[string]any) { info[key] = value }, nil)
	}
	orbStack := as("OperatingSystem", "OrbStack")
	orbStack.must("verify", name).says("on OrbStack, it can reach the host's localhost", "may not keep networks apart")
	as("Name", "colima").must("verify", name).says("on Colima, it can reach the host's localhost").omits("networks apart")

	p.checkStatus(orbStack.doctor("--no-probe")["network"], "warn", "was not tried")
	p.checkStatus(orbStack.doctor()["network"], "info")
	holder, err := os.ReadFile(filepath.Join(filepath.Dir(strings.TrimPrefix(e.host, "unix://")), "holder"))
	assert.NilError(t, err)
	p.try("nsenter", "-n", "-t", strings.TrimSpace(string(holder)), "sh", "-ec", "iptables -I DOCKER-USER -j ACCEPT; iptables -t raw -I PREROUTING -j ACCEPT").exits(0)
	p.checkStatus(orbStack.doctor()["network"], "warn", "reached one on another network")
	assert.Check(t, is.Len(strings.Fields(p.docker("ps", "-aq")), 1))
	assert.Check(t, is.Equal(p.docker("network", "ls", "-q", "--filter", "label=harness.network.project"), ""))
}

// The relay routes as Engine 29's own handler does, without the two paths that it has deprecated.
func TestBuildsWithoutTheGRPCPath(t *testing.T) {
	p := parallel(t)
	api, ordinary := p.api(), p.relay()
	var both, onlyHTTP2 http.Protocols
	both.SetHTTP1(true)
	both.SetUnencryptedHTTP2(true)
	onlyHTTP2.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &onlyHTTP2, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return api.DialHijack(ctx, "/grpc", "h2c", nil)
	}}
	t.Cleanup(transport.CloseIdleConnections)
	buildKit := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", client.DummyHost }, Transport: transport, FlushInterval: -1,
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"):
			buildKit.ServeHTTP(w, r)
		case r.URL.Path == "/grpc" || r.URL.Path == "/session":
			http.NotFound(w, r)
		default:
			ordinary.ServeHTTP(w, r)
		}
	}))
	server.Config.Protocols = &both
	server.Start()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })

	later := p.with("DOCKER_HOST=tcp://"+server.Listener.Addr().String(), "DOCKER_TLS_VERIFY=", "DOCKER_CERT_PATH=")
	p.write("Dockerfile", "FROM "+base+"\nCOPY word /\n")
	p.write("word", p.name)
	later.build()
	p.must("run", "--network", "none", "cat", "/word").says(p.name)
	p.checkStatus(later.doctor("--no-probe")["buildkit"], "ok")
}
