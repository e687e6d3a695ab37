//go:build throwaway

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// frontend gives the engine BuildKit's Dockerfile frontend as an image, and returns the line that chooses it.
func (p *project) frontend() string {
	daemon, err := buildkitd()
	assert.NilError(p.t, err)
	image := p.name + "-frontend:1"
	p.try("tar", "-cf", "../frontend.tar", "-C", filepath.Dir(daemon), "dockerfile-frontend").exits(0)
	p.docker("import", "-c", `ENTRYPOINT ["/dockerfile-frontend"]`, "../frontend.tar", image)
	return "# syntax=" + image + "\n"
}

func TestNamedContexts(t *testing.T) {
	p := parallel(t)
	const dockerfile = "FROM tools\nCOPY --from=docs guide /guide\nCOPY --from=context . /other\n"
	p.write("harness.yaml", "images: {agent: {contexts: {docs: ../docs, context: other, tools: 'docker-image://"+base+"'}}}")
	p.write("Dockerfile", dockerfile)
	p.write("../docs/guide", "1")
	p.write("other/file", "")
	if !p.isNewerThanEngine20() {
		p.harness("images", "build").exits(2).says("Engine 23", "# syntax=")
		p.write("Dockerfile", p.frontend()+dockerfile)
	}
	p.must("run", "--build", "cat", "/guide", "/other/file").says("1")
	p.write("../docs/guide", "2")
	assert.Check(t, is.Contains(p.staleReason("agent"), "since: guide in "+p.home+"/docs"))

	p.write("sub/flag/guide", "from the flag")
	p.must("images", "build", "--build-context", "docs=flag", "-C", "sub")
	p.must("run", "cat", "/guide").says("from the flag")
	p.harness("images", "build", "--build-context", "docs").exits(125).says("needs a directory")
	p.harness("images", "build", "--build-context", "docs=missing").exits(2).says("missing")

	if !p.isNewerThanEngine20() {
		return
	}
	p.try("sh", "-ec", "mkdir ../layout; docker save "+base+" | tar -x -C ../layout").exits(0)
	p.write("harness.yaml", "images: {agent: {contexts: [docs=../docs, context=other, 'tools=oci-layout://../layout']}}")
	if !p.usesContainerdStore() {
		p.harness("images", "build").exits(2).says("containerd image store")
		return
	}
	p.must("run", "--build", "cat", "/guide").says("Building")
	assert.Check(t, is.Equal(p.staleReason("agent"), ""))
}

func TestDockerfileWithItsOwnFrontend(t *testing.T) {
	p := parallel(t)
	p.write("Dockerfile", p.frontend()+"FROM "+base+"\nCOPY file /file\nRUN <<END\necho heredoc >/out\nEND\n")
	p.write("file", "1")
	p.atVersion("1.0").build()
	p.atVersion("1.1").must("run", "--build", "cat", "/out").says("heredoc\n")
	p.hasTags("1.1")
	p.write("file", "2")
	assert.Check(t, is.Contains(p.atVersion("1.1").staleReason("agent"), "since: file in"))
}

func TestBuildWithSSHAndExtraHosts(t *testing.T) {
	p := parallel(t).with("SSH_AUTH_SOCK=")
	p.try("openssl", "genpkey", "-algorithm", "ed25519", "-out", "../key").exits(0)
	p.write("harness.yaml", "images: {agent: {ssh: [default=../key], extra-hosts: ['mirror:192.0.2.5', 'other=192.0.2.6']}}")
	p.write("Dockerfile", "FROM "+base+"\nRUN --mount=type=ssh,required test -S $SSH_AUTH_SOCK && cp /etc/hosts /hosts\n")
	p.build("--add-host", "other:192.0.2.7")
	p.must("run", "cat", "/hosts").says("192.0.2.5\tmirror", "192.0.2.7\tother").omits("192.0.2.6", "stale")
	p.harness("images", "build", "--ssh", "default").exits(2).says("SSH_AUTH_SOCK", "ssh-agent")
	p.harness("images", "build", "--add-host", "mirror").exits(125).says("HOST:ADDRESS")
	if p.isNewerThanEngine20() {
		p.build("--add-host", "gateway=host-gateway")
		assert.Check(t, is.Regexp(`\d+\.\d+\.\d+\.1\tgateway`, p.must("run", "cat", "/hosts").stdout))
	}
}

func TestNetworkOfABuild(t *testing.T) {
	e, p := alone(t)
	e.registry(p, openRegistry)
	p.write("harness.yaml", "images: {agent: {network: host}}")
	p.write("Dockerfile", "FROM "+base+"\nRUN nc -w 5 "+strings.Replace(openRegistry, ":", " ", 1)+" -e true\n")
	p.harness("images", "build", "--network", "none").exits(1)
	p.harness("images", "build", "--network", "default").exits(1)
	p.build()
}

func TestDefaultPlatform(t *testing.T) {
	p := parallel(t).with("DOCKER_DEFAULT_PLATFORM=linux/riscv64")
	p.write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
	architecture := func(flags ...string) string {
		p.build(flags...)
		return p.inspect(p.agentImage("dev"), "{{.Architecture}}")
	}
	assert.Check(t, is.Equal(architecture(), "riscv64"))
	assert.Check(t, is.Equal(p.staleReason("agent"), ""))
	p.harness("run", "/missing").exits(127).omits("platform")
	assert.Check(t, is.Equal(architecture("--platform", "linux/s390x"), "s390x"))
	p.with("DOCKER_DEFAULT_PLATFORM=a b").harness("images", "build").exits(2).says("DOCKER_DEFAULT_PLATFORM")
}

func TestGitHubCacheIsSkippedElsewhere(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.try("env", "-u", "ACTIONS_RUNTIME_TOKEN", "docker", "harness", "images", "build", "--cache-from", "type=gha", "--cache-to", "type=gha,mode=max").exits(0).
		says("--cache-from type=gha is skipped", "--cache-to type=gha is skipped", "ACTIONS_RUNTIME_TOKEN")
}

// The scanner is a stand-in for Syft, which cannot be pulled. It speaks BuildKit's protocol for scanners.
const scanner = `echo '{"_type": "https://in-toto.io/Statement/v0.1", "predicateType": "https://spdx.dev/Document", "predicate":` +
	` {"spdxVersion": "SPDX-2.3", "SPDXID": "SPDXRef-DOCUMENT", "name": "'$(cat $BUILDKIT_SCAN_SOURCE/content)'"}}' >$BUILDKIT_SCAN_DESTINATION/sbom.spdx.json`

func TestAttestationsOnAPush(t *testing.T) {
	e, p := alone(t)
	e.registry(p, openRegistry)
	p.write("harness.yaml", "images: {agent: {repository: "+openRegistry+"/agent}, scanner: {context: scanner}}")
	p.write("Dockerfile", "FROM "+base+"\nRUN echo scanned-$((6*7)) >/content\n")
	p.write("scanner/Dockerfile", "FROM "+base+"\nCOPY scan /\nENTRYPOINT [\"sh\", \"/scan\"]\n")
	p.write("scanner/scan", scanner)
	p.build("scanner")
	flags := []string{"agent", "--sbom", "generator=" + p.name + "-scanner:dev", "--provenance", "mode=max"}
	p.harness("images", "build", "--sbom", "maybe").exits(125).says("true, false")
	if !p.usesContainerdStore() {
		p.harness(append([]string{"images", "build", "--push"}, flags...)...).exits(2).says("containerd image store")
		p.publish("agent", "--provenance=false")
		return
	}
	first := p.atVersion("1.0").publish(flags...)[0]
	stored := func(phrase string) bool { return p.try("grep", "-rqF", phrase, "../registry").code == 0 }
	assert.Check(t, stored("scanned-42") && stored("https://slsa.dev/provenance") && stored("attestation-manifest"))
	assert.Check(t, is.Equal(p.atVersion("1.0").staleReason("agent"), ""))
	p.atVersion("1.1").publish(flags...)
	assert.Check(t, !strings.Contains(p.docker("images", "-aq", "--no-trunc"), first.ID), "an image with attestations is not known as ours")
}
