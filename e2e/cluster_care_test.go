//go:build throwaway && cluster

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// This file tests the commands that look after pods: their limits, their use, and their pruning.

const readMemoryLimit = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null; true"

func clusterLimits(t *testing.T, n tenant) {
	own, other := n.idle("own", "head -c 60000000 /dev/zero >/fill/file", "--memory", "128m", "--tmpfs", "/fill"), n.idle("other", "")
	inForce := func(name string) string { return n.must("exec", name, "sh", "-c", readMemoryLimit).stdout }
	beside := n.background("limits", "set", "--cpus", "0.2", own)
	n.must("limits", "set", "--memory", "256m", own).says("memory 256MiB")
	beside.wait().exits(0).says("cpus 0.2")
	n.must("limits", "set", "--memory", "256m", own).says("cpus 0.2, memory 256MiB")
	assert.Check(t, is.Equal(inForce(own), "268435456\n"))

	n.harness("limits", "set", "--memory", "32m", "-f", own).exits(1).says("even with -f")
	n.harness("limits", "set", "--memory", "4000g", own).exits(1).says("has no room")
	assert.Check(t, is.Equal(n.kubectl("get", "pod", own, "-o", "jsonpath={.spec.containers[0].resources.limits.memory}"), "256Mi"))
	n.harness("limits", "unset", own).exits(1).says("cannot remove a pod's memory limit")
	n.harness("limits", "set", "--default", "--pids", "100").exits(2).says("does not work on a cluster")

	n.configure("", "limits: {memory: 64m}")
	n.must("limits", "ls").says("256MiB (its own)", "above the project's limits")
	n.must("limits", "apply").says(other).omits(own)
	assert.Check(t, is.Equal(inForce(other), "67108864\n"))
	n.must("limits", "set", "--default", "--new-only", "--memory", "96m")
	n.must("limits", "ls").says("recorded on the cluster")
	n.must("run", "sh", "-c", readMemoryLimit).says("100663296")
	assert.Check(t, is.Equal(n.must("logs", own).stdout, "ready\n"), "it was not restarted")
}

func clusterStats(t *testing.T, n tenant) {
	busy := n.idle("busy", "head -c 30000000 /dev/zero >/fill/file; tail /dev/zero || true; while :; do :; done &",
		"--memory", "64m", "--cpus", "0.1", "--tmpfs", "/fill")
	type use struct {
		CPUPercent                          float64
		MemoryBytes, MemoryLimitBytes, PIDs int64
		OOMKilled                           bool
	}
	u := rows[use](n.must("stats", "--no-stream", "--format", "json"))[0]
	assert.Check(t, u.CPUPercent > 0 && u.MemoryBytes > 30e6 && u.MemoryLimitBytes == 64<<20 && u.PIDs == 3 && u.OOMKilled, u)

	stream := n.background("stats")
	stream.await("% / 10%")
	n.checkVerdict(n.sandboxes()["busy"], "in-use")
	n.must("sandboxes", "release", busy)
	n.checkAction(n.prune("-f")["busy"], "removed")
	stream.await("No sandbox is running")
	stream.signal(os.Interrupt).omits("engine", "Cannot tell")
}

func clusterWatch(_ *testing.T, n tenant) {
	n.must(n.runArgs("done", "true", "-d")...)
	n.must("wait", n.container("done"))
	watch := n.background("watch")
	watch.await(n.container("done") + ": removed")

	n.must(n.runArgs("later", "true", "--keep")...)
	n.configure("", "limits: {memory: 64m}")
	n.must("sandboxes", "start", n.container("later"))
	watch.await(n.container("later") + ": memory 64MiB")
	n.must(n.runArgs("slow", "sleep 3600", "-d", "--timeout", "1s")...)
	n.must(n.runArgs("greedy", "tail /dev/zero", "-d")...)
	watch.await(n.container("slow") + ": timed out")
	watch.await(n.container("greedy") + ": a process in it was killed for memory")
	watch.signal(os.Interrupt).omits("failure")
}

func clusterAnotherProjectIsLeftAlone(t *testing.T, n tenant) {
	neighbour := n
	neighbour.project = n.with("HARNESS_PROJECT=" + newProjectName())
	theirs, own := neighbour.idle("theirs", "", "--ttl", "0"), n.idle("own", "")
	limitOf := func(pod string) string {
		return n.kubectl("get", "pod", pod, "-o", "jsonpath={.spec.containers[0].resources.limits.memory}")
	}
	n.harness("limits", "set", "--memory", "96m", theirs).exits(1).says("belongs to project")
	n.must("limits", "set", "--default", "--memory", "96m").says(own).omits(theirs)
	n.must("limits", "ls").says(own).omits(theirs)
	n.must("stats", "--no-stream").says(own).omits(theirs)

	n.must("sandboxes", "release", own)
	watch := n.background("watch")
	watch.await(own + ": removed")
	watch.signal(os.Interrupt).omits(theirs)
	assert.Check(t, is.Equal(limitOf(theirs), ""))
	neighbour.must("exec", theirs, "true")
}

func clusterDashboard(_ *testing.T, n tenant) {
	n.newRepository()
	name := n.idle("coder", "commit one", "--clone", "--memory", "64m")
	ui := n.dashboard().shows("@ team/test/", "1 in-use", "1 commit", "› ready", "B / 64MiB")
	ui.press("Enter").shows("Node", "ready").press("1", "w").shows("+one").press("1").shows("▶")
	ui.press("l", "memory=80m", "Enter").shows("memory 80MiB").press("i").shows("80MiB  (set for this sandbox)").press("1").shows("▶")
	ui.press("v").shows("verify needs a Docker engine").press("h").shows("an allowlist needs a Docker engine")
	ui.press("2").shows("pulls its images").press("3").shows("needs a Docker engine").press("1").shows("▶")
	ui.press("g").shows("/workspace #").press("exit", "Enter").shows("Left the shell")
	n.must("sandboxes", "stop", name)
	ui.shows("1 left-over").press("p").shows("[y/N]").press("y").shows("Removed 1 sandbox").press("q").shows("ended with 0")
	n.hasOnBranch(n.branch("coder"), "one")
}

func clusterDoctor(_ *testing.T, n tenant) {
	n.configure("parallel: 4", "limits: {memory: 96m}")
	n.kubectl("create", "quota", "small", "--hard", "limits.memory=300Mi")
	until(n.t, "the quota counts", func() bool { return n.kubectl("get", "quota", "small", "-o", "jsonpath={.status.used}") != "" })
	n.must(n.runArgs("done", "true", "-d")...)
	n.must("wait", n.container("done"))
	checks := n.doctor()
	n.checkStatus(checks["cluster"], "ok", "Kubernetes v1.")
	n.checkStatus(checks["permissions"], "ok")
	n.checkStatus(checks["quota"], "warn", "holds 2 sandboxes")
	n.checkStatus(checks["room"], "info", "room.yaml")
	n.checkStatus(checks["pod"], "ok")
	n.checkStatus(checks["left-overs"], "warn", n.container("done"))

	n.kubectl("apply", "-f", example("room.yaml"))
	n.kubectl("create", "clusterrolebinding", n.name, "--clusterrole", "docker-harness-room", "--serviceaccount", n.name+":docker-harness")
	n.checkStatus(n.doctor("--no-probe")["room"], "ok", "on 2 nodes")
	n.configure("parallel: 4", "limits: {memory: 4000g}")
	n.checkStatus(n.doctor("--no-probe")["room"], "warn", "room for 0 sandboxes", "4 should run")

	n.configure("", "limits: {pids: 10}")
	n.kubectl("patch", "role", "docker-harness", "--type", "json", "-p", `[{"op": "remove", "path": "/rules/1"}]`)
	n.harness("doctor").exits(1).says("you may not create pods/exec, create pods/attach", "limits.pids")
}

func clusterTheCronJobKeepsWork(t *testing.T, n tenant) {
	image, builder := n.cluster.image("docker-harness"), n.with("DOCKER_HOST="+n.cluster.engine.host, "DOCKER_BUILDKIT=0")
	n.try("install", "-D", plugin, filepath.Join(n.home, "bin", "docker-harness")).exits(0)
	builder.docker("build", "-f", example("Dockerfile"), "--build-arg", "BASE="+gitImage, "-t", image, filepath.Join(n.home, "bin"))
	builder.docker("push", image)

	n.newRepository()
	n.must(n.runArgs("worked", "commit a", "--clone", "-d", "--run", "all")...)
	n.must(n.runArgs("idle", "true", "--clone", "-d", "--run", "all")...)
	n.must("wait", "--run", "all")
	manifest, err := os.ReadFile(example("prune.yaml"))
	assert.NilError(t, err)
	n.write("../prune.yaml", strings.NewReplacer("registry.example.com/docker-harness", image, "value: shop", "value: "+n.name).Replace(string(manifest)))
	n.kubectl("label", "namespace", n.name, "pod-security.kubernetes.io/enforce=restricted")
	n.kubectl("apply", "-f", "../prune.yaml")
	n.kubectl("create", "job", "now", "--from", "cronjob/docker-harness-prune")
	until(t, "the job has ended", func() bool { return n.kubectl("get", "job", "now", "-o", "jsonpath={.status.conditions}") != "" })
	log := n.kubectl("logs", "job/now")
	assert.Check(t, is.Equal(n.kubectl("get", "job", "now", "-o", "jsonpath={.status.succeeded}"), "1"), log)
	assert.Check(t, is.Len(n.sandboxes(), 1), log)
	n.checkVerdict(n.sandboxes()["worked"], "kept", "would vanish")

	n.checkAction(n.prune("-f")["worked"], "removed")
	n.hasOnBranch(n.branch("worked"), "a")
}

func clusterRequestsDoNotGrowWithThePods(t *testing.T, n tenant) {
	n, requests := n.counted()
	n.idle("a", "")
	few := requests("sandboxes", "ls")
	n.must("run", "-d", "--count", "3", "sleep", "3600")
	assert.DeepEqual(t, requests("sandboxes", "ls"), few)
	assert.Check(t, few[http.MethodGet+" pods"] > 0, few)
}
