package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func (p *project) namedVolumes() []string {
	return strings.Fields(p.docker("volume", "ls", "-q", "--filter", "name="+p.name))
}

func TestHarnessYAMLDescribesTheSandbox(t *testing.T) {
	p := parallelWithMounts(t).withBase(
		`  command: sh -c 'cat /notes/today; df -k /dev/shm'`,
		`  mounts: ["./notes:/notes:ro"]`,
		"  shm-size: 200m",
		"  runtime: runc",
		"  roles: {checks: {command: [ls, /notes], mounts: []}}")
	p.harness("run").exits(125).says("notes does not exist", "correct the path in harness.yaml")
	p.write("notes/today", "buy milk\n")
	p.write("deep/below/file", "")
	p.must("-C", "deep/below", "run").says("buy milk", "204800")
	p.harness("run", "--role", "checks").exits(1).says("No such file")
	p.harness("run", "touch", "/notes/new").exits(1).says("Read-only")
	p.must("run", "--tmpfs", "/notes", "--shm-size", "100m").says("102400").omits("buy milk")
	p.harness("run", "--runtime", "nonsense").exits(125).says(`no runtime called "nonsense"`, "runc")
	p.leftNothing()
}

func TestANewVolumeBelongsToTheUser(t *testing.T) {
	p := parallel(t)
	p.write("Dockerfile", "FROM "+base+"\nRUN mkdir -p /seeded/below /empty && echo seed >/seeded/below/file\n")
	p.write("harness.yaml", strings.ReplaceAll(`sandboxes:
  user: "1234:1234"
  mounts: ["P-seeded:/seeded", "P-empty:/empty", "P-login:~/.local/share/agent"]`, "P", p.name))
	p.build()
	// The engine gives a volume that is still empty back to root when the second sandbox is created.
	p.must("run", "true").omits("Warning")
	p.must("run", "--mount", "type=volume,src="+p.name+"-long,dst=/long", "sh", "-ec",
		"echo more >>/seeded/below/file; touch /empty/a /long/a; mkdir ~/.local/state; echo token >~/.local/share/agent/login").omits("Warning")
	p.must("run", "sh", "-c", "cat ~/.local/share/agent/login /seeded/below/file").says("token\nseed\nmore")

	// A volume that has someone's files, or that something else created, is never given away.
	p.docker("volume", "create", p.name+"-theirs")
	p.must("run", "-u", "4321", "-v", p.name+"-theirs:/theirs", "stat", "-c", "%u", "/empty", "/theirs").says("1234\n0\n", "cannot write")
	p.pruneLeaves()
	assert.Check(t, is.Len(p.namedVolumes(), 5))
}

func TestCachesAreSharedAndShown(t *testing.T) {
	p := parallel(t).withBase(`  user: "1234"`, "  caches: [npm, pip, uv, go, cargo]")
	const dirs = `for dir in $npm_config_cache $PIP_CACHE_DIR $UV_CACHE_DIR $GOMODCACHE ~/.cargo/registry/cache; do `
	p.must("run", "sh", "-ec", dirs+"head -c 100000 /dev/zero >$dir/download; done; touch ~/.cargo/credentials").omits("Warning")
	p.must("run", "sh", "-ec", dirs+"test -s $dir/download; done; test ! -e ~/.cargo/credentials")
	p.must("run", "-e", "GOMODCACHE=/elsewhere", "test", "-s", "/elsewhere/download")
	p.must("run", "-u", "99", "sh", "-ec", dirs+"touch $dir/download; done")

	p.pruneLeaves()
	assert.Check(t, is.Len(strings.Fields(p.docker("volume", "ls", "-q", "--filter", "label=harness.cache.project="+p.name)), 10))
	type usage struct {
		Category, Command string
		Bytes             int64
	}
	caches := byKey(rows[usage](p.must("df", "--format", "json")), func(u usage) string { return u.Category })["caches"]
	assert.Check(t, caches.Bytes >= 500000 && caches.Bytes < 600000, caches.Bytes)
	p.try("sh", "-c", caches.Command).exits(0)
	assert.Check(t, is.Len(p.namedVolumes(), 0))
}

func TestSetupRunsOnceBeforeTheCommand(t *testing.T) {
	p := parallel(t).withBase("  setup: |\n    cat; echo installing; sleep 1\n    echo set up in $PWD >>/tmp/log\n    exit ${FAIL:-0}")
	r := p.try("sh", "-c", "echo input | docker harness run -i -w /etc cat /tmp/log -").exits(0).says("installing")
	assert.Check(t, is.Equal(r.stdout, "set up in /etc\ninput\n"))
	p.harness("run", "sh", "-c", "exit 125").exits(125).omits("failed")
	p.harness("run", "nonsense").exits(127).says(`has no program "nonsense"`)

	for _, flags := range [][]string{{}, {"-d"}, {"-d", "--count", "2"}} {
		p.harness(append(append([]string{"run", "-e", "FAIL=3"}, flags...), "echo", "the command ran")...).
			exits(125).says("installing", "exited with code 3", "setup of", "did not run").omits("the command ran")
	}
	p.must("history").says("125 (setup failed)")
	p.leftNothing()

	name := p.container("a")
	p.must("run", "-d", "--name", name, "sleep", "3600")
	p.must("exec", name, "cat", "/tmp/log").says("set up")
	p.must("sandboxes", "stop", name)
	p.must("sandboxes", "start", name)
	assert.Check(t, is.Equal(p.must("exec", name, "cat", "/tmp/log").stdout, "set up in /\n"))
}

func TestASetupOrATimeoutNeedsAShell(t *testing.T) {
	p := parallel(t)
	p.write("Dockerfile", "FROM "+base+"\nRUN rm /bin/sh\n")
	p.build()
	p.harness("run", "--timeout", "1h", "-v", p.name+"-new:/new", "true").exits(125).says("a timeout needs the program sh")
	p.leftNothing()
	assert.Check(t, is.Len(p.namedVolumes(), 0))
}

func TestASandboxCannotGiveTheNextOneAMount(t *testing.T) {
	p := parallelWithMounts(t).withBase(`  mounts: [".:/project"]`, "  timeout: 1h")
	p.must("run", "sh", "-c", `sed -i 's|1h|2h|; s|"]|", "/etc:/host"]|' /project/harness.yaml; echo '  ports: ["0.0.0.0::22"]' >>/project/harness.yaml`)
	p.harness("run", "true").exits(125).says("write to /etc", "publishes 0.0.0.0::22", "timeout was 1h", "project approve")
}
