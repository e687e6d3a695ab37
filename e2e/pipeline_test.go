//go:build throwaway

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// Each throwaway engine has a network namespace of its own, so these addresses are only ever the test's.
const (
	openRegistry   = "127.0.0.1:5000"
	lockedRegistry = "127.0.0.1:5001"
)

// commandInNetwork returns a command that runs in the engine's network namespace.
func (e *throwaway) commandInNetwork(p *project, args ...string) *exec.Cmd {
	pid, err := os.ReadFile(filepath.Join(filepath.Dir(strings.TrimPrefix(e.host, "unix://")), "holder"))
	assert.NilError(e.t, err)
	return p.command("nsenter", append([]string{"-n", "-t", strings.TrimSpace(string(pid))}, args...)...)
}

func (e *throwaway) serve(p *project, ready string, args ...string) *process {
	server := p.start(e.commandInNetwork(p, args...))
	p.t.Cleanup(func() { _ = server.cmd.Process.Signal(syscall.SIGCONT); server.kill() })
	server.await(ready)
	return server
}

// registry starts an image registry. All the registries of a project share the same storage.
func (e *throwaway) registry(p *project, address string) *process {
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s/registry}}\nhttp: {addr: '%s'}\n", p.home, address)
	if address == lockedRegistry {
		p.write("../htpasswd", p.try("htpasswd", "-nbB", "ci", "hunter2").exits(0).stdout)
		config += "auth: {htpasswd: {realm: test, path: " + p.home + "/htpasswd}}\n"
	}
	p.write("../registry.yml", config)
	return e.serve(p, "listening on", "docker-registry", "serve", p.home+"/registry.yml")
}

// logIn stores a password in a credential helper.
func (p *project) logIn(password string) *project {
	p.write("../bin/docker-credential-test", "#!/bin/sh\ncat >/dev/null; echo '{\"Username\":\"ci\",\"Secret\":\""+password+"\"}'\n")
	assert.NilError(p.t, os.Chmod(p.home+"/bin/docker-credential-test", 0o755))
	p.write("../docker/config.json", `{"credHelpers": {"`+lockedRegistry+`": "test"}}`)
	return p.with("PATH=" + p.home + "/bin:" + os.Getenv("PATH"))
}

type builtRow struct{ Name, Reference, ID, Digest string }

func (p *project) publish(flags ...string) []builtRow {
	p.t.Helper()
	return rows[builtRow](p.must(append([]string{"images", "build", "--push", "--format", "json"}, flags...)...).omits("hunter2"))
}

func TestPublishing(t *testing.T) {
	e, p := alone(t)
	registry := e.registry(p, lockedRegistry)
	const repository = lockedRegistry + "/agent"
	p.write("harness.yaml", "images: {agent: {repository: "+repository+", requires: [tar], secrets: ['id=key,env=KEY']}}")
	p.write("Dockerfile", "FROM "+base+"\nARG LACK\nRUN --mount=type=secret,id=key test -s /run/secrets/key && rm -f $LACK\n")
	p.try("sh", "-c", "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m x && git remote add origin https://ci:hunter2@example.com/shop.git").exits(0)
	p = p.with("KEY=hunter2").logIn("hunter2")

	first := p.atVersion("1.0").publish("--tag", "latest")
	assert.Assert(t, is.Len(first, 2))
	assert.Check(t, first[1].Reference == repository+":latest" && first[1].Digest == first[0].Digest)
	p.atVersion("1.1").harness("images", "build", "--push", "--build-arg", "LACK=/bin/tar").exits(1).says("lacks tar")
	p.try("docker", "pull", repository+":1.1").exits(1)
	p.logIn("wrong").atVersion("1.1").harness("images", "build", "--push").exits(1).
		says("pushing " + repository).omits(base64.StdEncoding.EncodeToString([]byte("ci:wrong")))
	p.logIn("hunter2")

	assert.NilError(t, registry.cmd.Process.Signal(syscall.SIGSTOP))
	stuck := p.atVersion("1.1").background("images", "build", "--push")
	stuck.await("pushing ")
	stuck.signal(os.Interrupt).exits(130)
	assert.NilError(t, registry.cmd.Process.Signal(syscall.SIGCONT))
	assert.Check(t, p.exists("image", repository+":1.0"), "a failed push removed an image")

	p.atVersion("1.1").publish("--tag", "latest")
	assert.Check(t, !p.exists("image", first[0].ID))
	pinned := repository + "@" + first[0].Digest
	p.must("run", "--image", pinned, "true").says("Unable to find image")
	revision := p.try("git", "rev-parse", "HEAD").lines()[0]
	p.try("docker", "inspect", pinned).says(`image.version": "1.0"`, `image.source": "https://example.com/shop"`, revision)
	p.try("docker", "save", pinned).exits(0).omits("hunter2")
	p.try("docker", "history", "--no-trunc", pinned).exits(0).omits("hunter2")

	p.write("private/Dockerfile", "FROM "+repository+":latest\n")
	p.write("private/harness.yaml", "")
	p.must("images", "prune", "-f", "--build-cache")
	p.docker("rmi", repository+":latest", repository+":1.1")
	p.must("-C", "private", "--project", p.name+"-private", "images", "build", "--pull")

	if !p.usesContainerdStore() {
		p.harness("images", "build", "--cache-to", repository+":cache").exits(2).says("type=inline", "containerd")
		p.harness("images", "build", "--platform", "linux/amd64,linux/arm64").exits(2).says("--builder")
	}
}

func TestSecondEngineBuildsFromTheCache(t *testing.T) {
	e, p := alone(t)
	e.registry(p, openRegistry)
	const repository, sharedBase = openRegistry + "/agent", openRegistry + "/base:1"
	p.docker("tag", base, sharedBase)
	p.docker("push", sharedBase)
	p.write("harness.yaml", "images: {base: {context: base, repository: "+openRegistry+"/sibling}, agent: {repository: "+repository+"}}")
	p.write("base/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
	p.write("Dockerfile", "FROM "+sharedBase+"\nRUN head -c 16 /dev/urandom | base64 >/random\nCOPY --from=base /Dockerfile /\n")
	to, from := "type=inline", repository+":dev"
	if p.usesContainerdStore() {
		to, from = "type=registry,mode=max,ref="+repository+":cache", repository+":cache"
	}
	p.publish("--cache-to", to, "--pull")
	random := p.docker("run", "--rm", repository+":dev", "cat", "/random")

	second := newThrowaway(t)
	second.registry(p, openRegistry)
	there := p.with("DOCKER_HOST=" + second.host)
	there.docker("rmi", base)
	there.must("images", "build", "--cache-from", from)
	assert.Check(t, is.Equal(there.docker("run", "--rm", repository+":dev", "cat", "/random"), random))

	t.Run("as two contexts", func(t *testing.T) { checkContexts(t, e, second) })
}

func checkContexts(t *testing.T, first, second *throwaway) {
	p := newProject(t, "DOCKER_HOST="+first.host)
	silent := p.withRelay(func(_ http.ResponseWriter, r *http.Request) bool { return neverAnswer(r) })
	for name, host := range map[string]string{"one": first.host, "two": second.host, "down": silent.host()} {
		p.docker("context", "create", name, "--docker", "host="+host)
	}
	second.script("base")
	there := p.with("DOCKER_HOST=" + second.host)
	p.running("on-a", p.deadOwner()...)
	there.running("on-b", p.deadOwner()...)

	type row struct{ Context, Name, Status string }
	names := func(r result) (all []string) {
		for _, each := range rows[row](r) {
			all = append(all, each.Context+" "+p.shortName(each.Name))
		}
		return all
	}
	both := []string{"one on-a", "two on-b"}
	assert.Check(t, is.DeepEqual(names(p.must("sandboxes", "ls", "--contexts", "one,two", "--format", "json")), both))
	assert.Check(t, is.DeepEqual(names(p.must("stats", "--no-stream", "--contexts", "one, two", "--format", "json")), both))
	p.harness("sandboxes", "ls", "--contexts", "one,nowhere").exits(1).says("CONTEXT", "on-a", "context nowhere")
	p.harness("doctor", "--no-probe", "--contexts", "down,two", "--format", "json").exits(1).
		says(`"Context":"down","Name":"engine","Status":"fail"`, `"Context":"two","Name":"engine","Status":"ok"`)
	assert.Check(t, is.DeepEqual(names(p.harness("prune", "-f", "--min-age", "0", "--contexts", "down,one,two", "--format", "json").exits(1).says("context down")), both))
	there.hasOnly()
}

var buildkitd = sync.OnceValues(func() (string, error) {
	tools := filepath.Join(repository, "bin", "tools") + "/"
	source := filepath.Join(repository, "hack", "buildkitd")
	if out, err := runOutsideTests("go", "-C", source, "build", "-o", tools, "tool"); err != nil {
		return "", fmt.Errorf("building buildkitd: %w: %s", err, out)
	}
	return tools + "buildkitd", nil
})

func TestRemoteBuilder(t *testing.T) {
	e, p := alone(t)
	daemon, err := buildkitd()
	assert.NilError(t, err)
	e.registry(p, openRegistry)
	p.docker("tag", base, openRegistry+"/busybox:1")
	p.docker("push", openRegistry+"/busybox:1")
	p.try("openssl", strings.Fields("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ../key.pem -out ../cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1")...).exits(0)
	cert, key, socket := p.home+"/cert.pem", p.home+"/key.pem", "unix://"+p.home+"/builder"
	e.serve(p, "running server", daemon, "--root", p.home+"/buildkit", "--oci-worker-snapshotter", "native", "--containerd-worker=false", "--otel-socket-path", p.home+"/otel",
		"--addr", socket, "--addr", "tcp://127.0.0.1:1234", "--tlscacert", cert, "--tlscert", cert, "--tlskey", key)

	p.write("harness.yaml", "images: {base: {context: base, contexts: {docs: docs}, repository: "+openRegistry+"/base}, agent: {repository: "+openRegistry+"/agent, requires: [/file]}}")
	p.write("base/Dockerfile", "FROM "+openRegistry+"/busybox:1\nCOPY --from=docs guide /\nRUN head -c 16 /dev/urandom | base64 >/random\nENV FROM_BASE=yes\n")
	p.write("docs/guide", "1")
	p.write("Dockerfile", "FROM base\nRUN cp /random /copy\n")
	p.atVersion("1.0").build("--builder", socket)
	p.atVersion("1.1").build("--builder", socket, "--no-cache")
	assert.Check(t, !p.exists("image", openRegistry+"/agent:1.0"), "a loaded image is not known as ours")
	assert.Check(t, is.Equal(p.docker("run", "--rm", openRegistry+"/agent:1.1", "sh", "-c", "echo $FROM_BASE $(cat /copy)"),
		"yes "+p.docker("run", "--rm", openRegistry+"/base:1.1", "cat", "/random")))

	assert.Check(t, is.Equal(p.atVersion("1.1").staleReason("agent"), ""))
	p.write("docs/guide", "2")
	assert.Check(t, is.Contains(p.atVersion("1.1").staleReason("agent"), "since: guide in"))

	p.write("base/Dockerfile", "FROM scratch\nARG TARGETARCH\nCOPY --chmod=755 Dockerfile /file\nENV ARCH=$TARGETARCH\n")
	p.write("Dockerfile", "FROM base\nCOPY Dockerfile /\n")
	noEngine := p.atVersion("2.0").with("DOCKER_HOST=unix://" + p.home + "/none")
	overTLS := []string{plugin, "images", "build", "--push", "--format", "json", "--provenance", "mode=max", "--platform", "linux/amd64,linux/arm64", "--builder", "tcp://127.0.0.1:1234"}
	p.start(e.commandInNetwork(noEngine, overTLS...)).wait().exits(2).says("does not answer")
	tlsFlags := []string{"--builder-tlscacert", cert, "--builder-tlscert", cert, "--builder-tlskey", key}
	pushed := rows[builtRow](p.start(e.commandInNetwork(noEngine, append(overTLS, tlsFlags...)...)).wait().exits(0))
	p.try("grep", "-rqF", "https://slsa.dev/provenance", "../registry").exits(0)
	pinned := openRegistry + "/agent@" + pushed[1].Digest
	p.docker("pull", "--platform", "linux/arm64", pinned)
	assert.Check(t, is.Contains(p.inspect(p.docker("create", "-q", "--platform", "linux/arm64", pinned, "x"), "{{.Config.Env}}"), "ARCH=arm64"))
	assert.Check(t, p.exists("image", openRegistry+"/agent:1.1"))
}

func TestRebuildingATagSparesAnImagePinnedByDigest(t *testing.T) {
	e, p := alone(t)
	e.registry(p, openRegistry)
	p.write("harness.yaml", "images: {agent: {repository: "+openRegistry+"/agent}}")
	p.writeDockerfile()
	old := p.publish("--build-arg", "V=1")[0]
	pinned := openRegistry + "/agent@" + old.Digest
	p.docker("pull", pinned)
	user := p.bystander("user", pinned)

	p.build("--build-arg", "V=2")
	assert.Check(t, p.exists("image", old.ID))
	p.docker("start", user)
}
