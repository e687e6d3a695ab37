package e2e

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// overSSH is the same project with a stand-in for ssh, which runs the remote command here and counts its logins.
func (p *project) overSSH() (remote *project, logins func() int) {
	p.write("../logins", "")
	p.write("../bin/ssh", "#!/bin/sh\necho >>'"+p.home+"/logins'\nDOCKER_HOST='"+p.host()+"' exec docker system dial-stdio\n")
	assert.NilError(p.t, os.Chmod(p.home+"/bin/ssh", 0o755))
	return p.with("PATH="+p.home+"/bin:"+os.Getenv("PATH"), "DOCKER_HOST=ssh://engine.invalid"), func() int { return len(p.read("../logins")) }
}

func (p *project) overTLS() *project {
	server := httptest.NewTLSServer(p.relay())
	p.t.Cleanup(server.Close)
	p.write("../certs/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return p.with("DOCKER_HOST=tcp://"+server.Listener.Addr().String(), "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH="+p.home+"/certs")
}

// Builds, attaching and execs each take over an HTTP connection, which works differently over ssh and over TLS.
func TestRemoteEngines(t *testing.T) {
	t.Parallel()
	for name, reach := range map[string]func(*project) *project{
		"ssh": func(p *project) *project { remote, _ := p.overSSH(); return remote },
		"tls": (*project).overTLS,
	} {
		t.Run(name, func(t *testing.T) {
			p := parallel(t)
			p.writeDockerfile()
			remote := reach(p)
			remote.build()
			cat := remote.command(plugin, "run", "-i", "--network", "none", "--", "sh", "-c", "cat; exit 3")
			cat.Stdin = strings.NewReader("there and back")
			p.start(cat).wait().exits(3).says("there and back")
			remote.must("shell", p.running("a", p.deadOwner()...), "-c", "echo inside").says("inside")
			remote.must("prune", "-f", "--min-age", "0")
			p.hasOnly()
		})
	}
}

func TestTheDetachKeysWorkOverPlainTCP(t *testing.T) {
	p := parallel(t).withBase()
	remote, name := p.withRelay(func(http.ResponseWriter, *http.Request) bool { return false }), p.container("a")
	detach := func(from *terminal) result { return from.await("# ").send("\x10").send("\x11").wait() }
	detach(remote.terminal("run", "-it", "--name", name)).exits(0).says("Detached from")
	detach(remote.terminal("attach", name).send("\r")).exits(0).says("Detached from")
	detach(remote.terminal("exec", "-it", name, "sh")).exits(detach(p.terminal("exec", "-it", name, "sh")).code)
	p.checkVerdict(p.sandboxes("--min-age", "0")["a"], "in-use", "no owner")

	// The end of the input still arrives.
	cat := remote.command(plugin, "run", "-i", "--network", "none", "cat")
	cat.Stdin = strings.NewReader("there and back")
	p.start(cat).wait().exits(0).says("there and back")
}

func TestPollingOverSSHDoesNotKeepLoggingIn(t *testing.T) {
	p := parallel(t)
	p.createSandboxes(12)
	remote, logins := p.overSSH()
	watch := remote.background("watch", "--every", "1s")
	until(t, "six passes are done", func() bool {
		return strings.Count(watch.stdout.String()+watch.stderr.String(), "Nothing to prune") >= 6
	})
	// Six carry the short requests, three the streams of events, and one the marks that are written meanwhile.
	// A few more may be begun for a request that another connection then takes.
	assert.Check(t, logins() <= 14, "%d logins", logins())
}

func TestDoctorOverSSHDoesNotLogInForEachSandbox(t *testing.T) {
	notOnEmulatedEngine(t, "QEMU's forwarded port queues only one connection, and resets some of 24 that come at once")
	p := parallel(t)
	p.withBase("limits: {memory: 1g, pids: 100}")
	p.must("run", "-d", "--count", "24", "--network", "none", "sleep", "3600")
	remote, logins := p.overSSH()
	p.checkStatus(remote.doctor()["confinement"], "ok", "21 by their settings alone")
	assert.Check(t, logins() <= 22, "%d logins", logins())
	t.Log(logins())
}

func TestDoctorOverASlowLink(t *testing.T) {
	p := parallel(t)
	slowAt := func(path string) *project {
		return p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, path) {
				time.Sleep(4 * time.Second)
			}
			return false
		})
	}
	p.checkStatus(slowAt("/grpc").doctor("--no-probe")["buildkit"], "ok")
	p.checkStatus(slowAt("/info").with("HARNESS_ENGINE_TIMEOUT=2m").doctor("--no-probe")["engine"], "ok")
}
