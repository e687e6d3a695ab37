package e2e

import (
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// verify returns a sandbox's findings by name.
func (p *project) verify(name string, code int) map[string]checkRow {
	p.t.Helper()
	return byKey(rows[checkRow](p.harness("verify", "--format", "json", name).exits(code)), func(c checkRow) string { return c.Name })
}

// These containers are created but never started, so the dangerous settings never take effect.
func TestVerifyFailsOnEachOpening(t *testing.T) {
	p := parallel(t)
	for flags, finding := range map[string]string{
		"--privileged":                            "privileged",
		"--pid host":                              "namespaces",
		"--ipc host":                              "namespaces",
		"--userns host":                           "namespaces",
		"--cap-add cap_sys_ptrace":                "capabilities",
		"--device /dev/kmsg":                      "devices",
		"--security-opt seccomp=unconfined":       "seccomp",
		"--security-opt apparmor=unconfined":      "apparmor",
		"--security-opt systempaths=unconfined":   "system-paths",
		"-v /var/run/docker.sock:/s:ro":           "docker-socket",
		"-v /run:/host-run":                       "system-sockets",
		"-v /srv/x:/x -e SSH_AUTH_SOCK=/x/socket": "ssh-agent",
		"-v /:/host:ro":                           "host-files",
		"-v /etc/cron.d:/jobs":                    "host-files",
		"-v /var/lib/containerd:/data:ro":         "host-files",
		"-v /home/dev/.aws:/aws":                  "host-files",
		"--mount dst=/m,volume-opt=type=none,volume-opt=o=bind,volume-opt=device=/etc,volume-nocopy": "host-files",
	} {
		name := p.created("a", base, strings.Fields(flags)...)
		assert.Check(t, is.Equal(p.verify(name, 1)[finding].Status, "fail"), flags)
		p.docker("rm", "-v", name)
	}
	p.docker("create", "--name", p.container("host"), "--label", "harness.project="+p.name, "--network", "host", base)
	p.checkStatus(p.verify(p.container("host"), 1)["host-localhost"], "fail")
}

func TestVerifyWarnsAndDescribes(t *testing.T) {
	p := parallel(t).withBase()
	id := p.must("run", "-d", "-v", p.name+":/cache", "-v", "/usr/share:/src:ro", "sleep", "3600").lines()[0]
	findings := p.verify(id, 0)
	p.checkStatus(findings["network"], "warn", "internet")
	p.checkStatus(findings["user"], "warn", "root")
	p.checkStatus(findings["writes"], "info", "/cache (volume")
	p.checkStatus(findings["reads"], "info", "/src (the host's /usr/share)")
	p.checkStatus(findings["processes"], "ok", "2 processes")
	p.must("verify").says("sandbox → open network bridge → internet")

	// Engine 20.10 cannot make a privileged exec on a host that itself lacks a capability.
	if p.isNewerThanEngine20() {
		p.docker("exec", "-d", "--privileged", id, "sleep", "3600")
	} else {
		id = p.running("a", "--cap-add", "SYS_TIME")
	}
	remote := p.withRelay(func(http.ResponseWriter, *http.Request) bool { return false })
	for _, from := range []*project{p, remote} {
		p.checkStatus(from.verify(id, 1)["processes"], "fail", "sleep (pid", "capabilities")
	}
}

func TestWhatVerifyCannotReadIsUnknown(t *testing.T) {
	p := parallel(t)
	name := p.runningScript("a", "rm /bin/sh; echo ready; exec sleep 3600")
	p.awaitLog(name, "ready")
	remote := p.withRelay(func(http.ResponseWriter, *http.Request) bool { return false })
	p.checkStatus(remote.verify(name, 1)["processes"], "unknown", "shell")
}

func TestVerifyWarnsOfAWritableGitDirectory(t *testing.T) {
	p := parallelWithMounts(t).withBase()
	p.git("init", "-q")
	p.git("commit", "-q", "--allow-empty", "-m", "first")
	p.git("worktree", "add", "-q", "../trees/fix")
	start := func(mounts string) string {
		return p.must(strings.Fields("run -d " + mounts + " sleep 3600")...).lines()[0]
	}
	remote := p.withRelay(func(http.ResponseWriter, *http.Request) bool { return false })
	for mounts, writable := range map[string]string{
		"-v .:/w":                      "/w/.git",
		"-v ../trees/fix:/w":           "/w/.git",
		"-v ./.git/hooks:/hooks":       "/hooks",
		"-v ./.git/config:/git-config": "/git-config",
	} {
		id := start(mounts)
		p.checkStatus(p.verify(id, 0)["git"], "warn", writable)
		p.checkStatus(remote.verify(id, 0)["git"], "warn", writable)
	}
	p.must("verify", start("-v ../trees:/w")).says("able to change what git runs on the host", "/w/fix/.git").omits("confined")

	id := start("-v .:/w -v ./.git:/w/.git:ro -v ./harness.yaml:/file")
	p.checkStatus(p.verify(id, 0)["git"], "ok")
	p.checkStatus(remote.verify(id, 0)["git"], "ok")
	p.try("docker", "exec", id, "touch", "/w/.git/hooks/pre-commit").exits(1).says("Read-only")
}

func TestVerifyWarnsOfASandboxOutsideTheAllowlist(t *testing.T) {
	p := parallel(t).withBase()
	id := p.must("run", "-d", "sleep", "3600").lines()[0]
	p.must("verify").says(": confined")
	p.withBase("network: {allow: []}")
	p.checkStatus(p.verify(id, 0)["allow-list"], "warn", "outside the project's allowlist")
	p.must("verify").says(": outside the allowlist").omits("confined")
}
