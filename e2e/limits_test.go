package e2e

import (
	"net/http"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// caps returns a container's CPUs, memory, memory with swap and processes, as the engine has them.
func (p *project) caps(name string) string {
	p.t.Helper()
	return p.inspect(name, "{{with .HostConfig}}{{.NanoCpus}} {{.Memory}} {{.MemorySwap}} {{or .PidsLimit 0}}{{end}}")
}

// cgroup reads a file of the container's own cgroup, by its v2 or its v1 name.
func (p *project) cgroup(name, v2, v1 string) string {
	p.t.Helper()
	return strings.Fields(p.docker("exec", name, "sh", "-c", "cd /sys/fs/cgroup; cat "+v2+" 2>/dev/null || cat "+v1))[0]
}

// holdMemoryScript is a script that keeps about 64 MiB in use, once it has logged "ready".
const holdMemoryScript = `dd if=/dev/zero bs=64M count=1 2>/dev/null | (head -c 1 >/dev/null; echo ready; sleep 3600) & ` + idleScript

func TestCapsAreSetAndLifted(t *testing.T) {
	p := parallel(t)
	name := p.running("a")
	p.must("limits", "set", "--memory", "64m", name).says("memory 64MiB")
	p.must("limits", "set", "--cpus", "500m", "--pids", "50", name)
	p.must("limits", "set", "--memory", "128MiB", name)
	assert.Check(t, is.Equal(p.caps(name), "500000000 134217728 134217728 50"))
	assert.Check(t, is.Equal(p.cgroup(name, "memory.max", "memory/memory.limit_in_bytes"), "134217728"))
	assert.Check(t, is.Equal(p.cgroup(name, "cpu.max", "cpu/cpu.cfs_quota_us"), "50000"))

	p.must("limits", "unset", name).says("cannot remove a cpus limit", "cannot remove a memory limit")
	all := p.docker("info", "--format", "{{.NCPU}}000000000 {{.MemTotal}} {{.MemTotal}} ")
	assert.Check(t, strings.HasPrefix(p.caps(name), all), p.caps(name))
	assert.Check(t, is.Equal(p.cgroup(name, "pids.max", "pids/pids.max"), "max"))
	assert.Check(t, is.Len(p.marks(), 1))
}

func TestCapsFollowTheContainersOwnMode(t *testing.T) {
	p := parallel(t)
	name := p.running("a", "--cpu-quota", "40000", "--cpu-period", "50000", "--memory", "256m", "--memory-reservation", "200m")
	p.must("limits", "set", "--cpus", "0.5", "--memory", "100m", name)
	assert.Check(t, is.Equal(p.inspect(name, "{{with .HostConfig}}{{.NanoCpus}} {{.CpuQuota}} {{.MemoryReservation}}{{end}}"), "0 25000 104857600"))
	p.must("limits", "unset", "--cpus", name).omits("cannot")
	assert.Check(t, is.Regexp("^(max|-1)$", p.cgroup(name, "cpu.max", "cpu/cpu.cfs_quota_us")))
}

func TestMemoryCapNeverKillsUnasked(t *testing.T) {
	p := parallel(t)
	name := p.runningScript("a", holdMemoryScript)
	p.awaitLog(name, "ready")
	p.harness("limits", "set", "--memory", "32m", name).exits(1).says("could kill it", "-f")
	assert.Check(t, is.Len(p.marks(), 0), "a refused cap was recorded")
	p.harness("limits", "set", "--memory", "32m", "--pids", "60", name).exits(1).says("pids 60")
	p.harness("limits", "set", "--default", "--memory", "32m", "--pids", "40").exits(1).says("could kill it", "replaces its own")
	p.harness("limits", "apply").exits(1).says("could kill it")
	assert.Check(t, is.Equal(p.caps(name), "0 0 0 40"))
	assert.Check(t, is.Contains(p.docker("top", name), "dd if="))
}

func TestProjectCaps(t *testing.T) {
	p := parallel(t)
	p.write("harness.yaml", "limits: {cpus: 4096, memory: 256m, pids: 100}")
	uncapped := p.running("uncapped")
	lower := p.created("lower", base, "--memory", "64m", "--memory-swap", "64m", "--cpus", "0.2", "--pids-limit", "10")
	swaps := p.running("swaps", "--memory", "64m", "--memory-swap", "-1")
	named := p.running("named")
	p.must("limits", "set", "--memory", "512m", named)

	p.must("limits", "set", "--default", "--new-only", "--cpus", "1")
	assert.Check(t, is.Equal(p.caps(uncapped), "0 0 0 0"))
	p.checkStatus(p.doctor("--no-probe")["limits"], "warn", uncapped, "limits apply")
	p.must("limits", "apply")
	assert.Check(t, is.Equal(p.caps(uncapped), "1000000000 268435456 268435456 100"))
	assert.Check(t, is.Equal(p.caps(lower), "200000000 67108864 67108864 10"))
	assert.Check(t, is.Equal(p.caps(named), "1000000000 536870912 536870912 100"))
	assert.Check(t, is.Equal(p.caps(swaps), "1000000000 67108864 67108864 100"))
	p.must("limits", "ls").says("recorded on the engine", "harness.yaml:1", "832MiB of the engine's", "(its own)")
	p.must("limits", "ls", "--format", "json").says(`"CPUs":0.2,"MemoryBytes":67108864,"PIDs":10`)

	p.must("limits", "set", "--default", "--pids", "200")
	assert.Check(t, is.Equal(p.caps(lower), "200000000 67108864 67108864 200"))
	p.must("limits", "unset", "--default").says("lowered to the engine's", "harness.yaml:1 still applies")
	assert.Check(t, is.Equal(p.caps(lower), "200000000 67108864 67108864 100"))
	assert.Check(t, strings.HasSuffix(p.caps(named), " 536870912 100"), p.caps(named))
}

func TestDroppedCapIsAFailure(t *testing.T) {
	p := parallel(t)
	name := p.running("a")
	p.withRelay(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/update") {
			return false
		}
		_, _ = w.Write([]byte(`{"Warnings":["Your kernel does not support PIDs limit capabilities"]}`))
		return true
	}).harness("limits", "set", "--pids", "10", name).exits(1).says("left pids at none", "kernel does not support")
	assert.Check(t, is.Len(p.marks(), 0))
}
