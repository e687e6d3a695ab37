//go:build throwaway && cluster

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/conformance"
	"github.com/docker-harness/docker-harness/internal/backend/kubernetes"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/sandbox"
)

// TestCluster has one cluster for all its parts, since starting one takes longer than most of them.
func TestCluster(t *testing.T) {
	c := newCluster(t)
	t.Setenv("KUBECONFIG", c.kubeconfig)
	t.Run("Conformance", func(t *testing.T) {
		n := c.tenant(t)
		conformance.Run(t, func(t *testing.T) conformance.Target {
			t.Parallel()
			return conformance.Target{Backend: n.backend(), Project: newProjectName(), Image: c.baseImage()}
		})
	})
	t.Run("Commands", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, tenant){
			"RunHasTheCommandsStreamsAndCode": clusterRunHasTheCommandsStreamsAndCode,
			"WorkOutlivesTheCommand":          clusterWorkOutlivesTheCommand,
			"AKilledOwnerLosesNothing":        clusterAKilledOwnerLosesNothing,
			"ALateKeepStopsARemoval":          clusterALateKeepStopsARemoval,
			"SetupTimeoutAndMemory":           clusterSetupTimeoutAndMemory,
			"ATerminalCanBeLeftAndResumed":    clusterATerminalCanBeLeftAndResumed,
			"Services":                        clusterServices,
			"PodsAreSafeByDefault":            clusterPodsAreSafeByDefault,
			"APodThatCannotStartSaysWhy":      clusterAPodThatCannotStartSaysWhy,
			"NothingIsDroppedInSilence":       clusterNothingIsDroppedInSilence,
			"FromBuildToPod":                  clusterFromBuildToPod,
			"CopyAndShell":                    clusterCopyAndShell,
			"Doctor":                          clusterDoctor,
			"OnlyChangedRepositoriesAreWork":  clusterOnlyChangedRepositoriesAreWork,
			"ADeletedPodIsReportedAsLost":     clusterADeletedPodIsReportedAsLost,
			"Init":                            clusterInit,
			"Limits":                          clusterLimits,
			"Stats":                           clusterStats,
			"Watch":                           clusterWatch,
			"AnotherProjectIsLeftAlone":       clusterAnotherProjectIsLeftAlone,
			"Dashboard":                       clusterDashboard,
			"TheCronJobKeepsWork":             clusterTheCronJobKeepsWork,
			"RequestsDoNotGrowWithThePods":    clusterRequestsDoNotGrowWithThePods,
			"MCP":                             clusterMCP,
		} {
			t.Run(name, func(t *testing.T) { t.Parallel(); test(t, c.tenant(t)) })
		}
	})
	t.Run("OutagesLoseNothing", func(t *testing.T) { clusterOutagesLoseNothing(t, c.tenant(t)) })
	t.Run("Soak", func(t *testing.T) { soakCluster(t, c.tenant(t)) })
}

func (c *cluster) baseImage() backend.Image {
	return backend.Image{Reference: c.image(base), ID: c.image(base)}
}

func (n tenant) backend() *kubernetes.Backend {
	b, err := kubernetes.Connect("", n.name)
	assert.NilError(n.t, err)
	return b
}

func clusterRunHasTheCommandsStreamsAndCode(t *testing.T, n tenant) {
	r := n.harness("run", "-e", "A=two\nlines", "sh", "-c", `printf '%s|%s' "$A" "$1"; printf problem >&2; exit 3`, "sh", "$(A) $$").exits(3)
	assert.Check(t, is.Equal(r.stdout, "two\nlines|$(A) $$"))
	assert.Check(t, is.Equal(r.stderr, "problem"))

	n.writeRandomFile("input", 3<<20)
	n.try("sh", "-c", "docker harness run -i cat <input >output && cmp input output").exits(0)
	n.harness("run", "no-such-program").exits(127)

	n.terminal("run", "sh", "-c", `trap 'echo caught; exit 7' INT; echo ready; while :; do sleep 0.1; done`).
		await("ready").send("\x03").wait().exits(7).says("caught")

	name := n.idle("idle", "")
	assert.Check(t, is.Equal(n.must("exec", "-e", "B=it's\nso", "-w", "/tmp", name, "sh", "-c", `echo "$B $PWD"`).stdout, "it's\nso /tmp\n"))
	n.try("sh", "-c", `(sleep 1; cat input) | docker harness exec -i "$0" sh -c 'exec cat >/tmp/input'`, name).exits(0)
	n.must("exec", name, "wc", "-c", "/tmp/input").says("3145728")
	n.harness("exec", "-e", "a.b=c", name, "true").exits(125).says("the variable a.b")
	n.harness("exec", "--timeout", "1s", name, "sleep", "3599").exits(124)
	n.must("exec", name, "ps").omits("3599")
	n.must("exec", "-d", name, "sh", "-c", "sleep 0.5; touch /tmp/later")
	n.must("exec", name, "sh", "-c", "until [ -e /tmp/later ]; do sleep 0.1; done")
	following := n.background("logs", "-f", name)
	following.await("ready")
	n.must("sandboxes", "stop", name)
	assert.Check(t, is.Equal(following.wait().exits(0).stdout, "ready\n"))
	n.must("sandboxes", "rm", name)
	n.checkIsEmpty()
}

func clusterWorkOutlivesTheCommand(t *testing.T, n tenant) {
	n.newRepository()
	n.must(n.runArgs("attached", "commit a; echo b >b", "--clone", "--user", "1000:1000")...).says("1 commit and 1 uncommitted file")
	n.hasOnBranch(n.branch("attached"), "a", "b")
	assert.Check(t, is.Len(n.branches(), 1))

	n.must(n.runArgs("detached", "commit c; git init -q /tmp/other; cd /tmp/other; commit d", "--clone", "-d")...)
	name := n.container("detached")
	assert.Check(t, is.Equal(n.must("wait", name).stdout, "0\n"))
	assert.Check(t, is.Len(n.work(), 2))
	n.must("work", "diff", name).says("+c")
	n.must("sandboxes", "keep", name)
	n.checkAction(n.prune("-f")["detached"], "keep")
	n.must("sandboxes", "unkeep", name)
	n.checkAction(n.prune("-f")["detached"], "removed")
	n.hasOnBranch(n.branch("detached"), "c")
	n.must("history").says("/tmp/other")

	n.must(n.runArgs("no-git", "echo e >e", "--clone", "--image", n.cluster.image(base))...).says("has no git")
	n.checkVerdict(n.sandboxes()["no-git"], "kept", "docker harness cp")
	n.must("sandboxes", "rm", "--discard-work", n.container("no-git"))
	n.checkIsEmpty()
}

func clusterOnlyChangedRepositoriesAreWork(t *testing.T, n tenant) {
	n.write("harness.yaml", "images: {agent: {}}")
	n.write("Dockerfile", "FROM "+gitImage+"\nRUN "+commitFunction+"git init -q /tool && cd /tool && commit tool && find /tool -exec touch -d 2020-01-01 {} +\nVOLUME /data\n")
	n.project = n.with("HARNESS_REGISTRY=" + n.cluster.registry)
	n.with("DOCKER_HOST="+n.cluster.engine.host).must("images", "build", "--push")
	n.must("run", "true").omits("Work of")
	n.must(n.runArgs("changed", "echo more >>/tool/tool; git init -q /data/new; cd /data/new; commit new")...).says("/tool", "/data/new")

	// A container is replaced when all its processes are killed, as they are for lack of memory on cgroup v2.
	name := n.idle("killed", "git init -q /kept/new; cd /kept/new; commit new; sleep 3", "-v", "/kept")
	id := strings.TrimPrefix(n.kubectl("get", "pod", name, "-o", `jsonpath={.status.containerStatuses[?(@.name=="sandbox")].containerID}`), "containerd://")
	n.hack("cluster", "kill-container", n.cluster.name, id)
	assert.Check(t, is.Equal(n.harness("wait", name).stdout, "137\n"))
	until(t, "its work can be read", func() bool { return strings.Contains(n.harness("work", "diff", name).stdout, "+new") })
	n.must("logs", name).says("ready")
	n.must("sandboxes", "rm", name).says("/kept/new")
}

func clusterAKilledOwnerLosesNothing(t *testing.T, n tenant) {
	n.newRepository()
	name := n.container("owned")
	owner := n.start(n.command(plugin, n.runArgs("owned", "commit a; echo ready; exec sleep 3600", "--clone", "-e", "KEY=made-up")...))
	owner.await("ready")
	row := rows[struct{ Node, Verdict string }](n.must("sandboxes", "ls", "--format", "json"))[0]
	assert.Check(t, strings.HasPrefix(row.Node, "node") && row.Verdict == "in-use", row)

	exec := n.background("exec", name, "sh", "-c", "echo inside; until [ -e /tmp/done ]; do sleep 0.1; done")
	exec.await("inside")
	owner.kill()
	n.checkVerdict(n.sandboxes()["owned"], "in-use", "exec")
	n.must("exec", name, "touch", "/tmp/done")
	exec.wait().exits(0)
	n.checkAction(n.prune("-f")["owned"], "removed")
	n.hasOnBranch(n.branch("owned"), "a")

	n.must("run", "-d", "--count", "3", "--run", "many", "true")
	n.must("wait", "--run", "many")
	assert.Check(t, is.Len(n.prune("-f", "--run", "many"), 3))
	n.checkIsEmpty()
}

func clusterALateKeepStopsARemoval(t *testing.T, n tenant) {
	name, b := n.idle("a", ""), n.backend()
	n.must("sandboxes", "stop", name)
	judged, err := b.Find(t.Context(), n.name, name)
	assert.NilError(t, err)
	n.must("sandboxes", "keep", name)
	assert.Check(t, is.ErrorIs(b.RemoveUnchanged(t.Context(), judged), backend.ErrChanged))

	judged, err = b.Find(t.Context(), n.name, name)
	assert.NilError(t, err)
	n.kubectl("annotate", "pod", name, "someone=else")
	assert.NilError(t, b.RemoveUnchanged(t.Context(), judged), "a change that says nothing about the sandbox")
	// A later pod with the same name is another sandbox.
	n.idle("a", "")
	_, err = b.WriteMark(t.Context(), judged.NewMark(marks.Keep))
	assert.Check(t, errors.Is(err, sandbox.ErrGone), err)
	assert.NilError(t, b.Remove(t.Context(), judged.ID, true))
	n.checkVerdict(n.sandboxes()["a"], "in-use")
}

func clusterSetupTimeoutAndMemory(t *testing.T, n tenant) {
	n.configure("setup: 'echo once >>/tmp/setups'")
	name := n.container("again")
	n.must(n.runArgs("again", "cat /tmp/setups", "--keep")...)
	assert.Check(t, is.Equal(n.must("sandboxes", "start", "-a", name).stdout, "once\n"))
	assert.Check(t, is.Equal(n.must("logs", "--tail", "2", name).stdout, "once\nonce\n"))
	n.harness("run", "--timeout", "1s", "sleep", "3600").exits(124).says("timed out")
	n.harness("run", "--memory", "32m", "sh", "-c", "tail /dev/zero").exits(137).says("memory")
	n.configure("setup: 'echo broken; false'")
	n.harness("run", "-d", "true").exits(125).says("broken", "setup")
}

func clusterATerminalCanBeLeftAndResumed(t *testing.T, n tenant) {
	name := n.container("a")
	first := n.terminal("run", "-it", "--name", name, "sh").await("#").send("stty size; v=kept\n").await("40 160")
	first.send("\x10\x11").wait().exits(0).says("attach")
	n.terminal("exec", "-it", name, "sh").await("#").send("exit 4\n").wait().exits(4)
	second := n.terminal("attach", name)
	until(t, "it is attached", func() bool { second.send("echo is-$v\n"); return strings.Contains(second.output.String(), "is-kept") })
	second.send("sh -c 'echo $((6*6)); exec sleep 3600'\n").await("36\r").send("\x03").await("^C").send("echo $((6*7))\n").await("42")
	second.send("exit 5\n").wait().exits(5).omits("harness " + n.sandboxes()["a"].ID)
}

func clusterServices(_ *testing.T, n tenant) {
	service := func(command string) string {
		return "services: {web: {image: '" + n.cluster.image(base) + "', ready: [test, -e, /tmp/up], command: [sh, -c, '" + command + "']}}"
	}
	n.configure("", service("echo serving | tee /tmp/index.html; sleep 1; httpd -p 8080 -h /tmp; touch /tmp/up; sleep 3600"))
	name := n.idle("a", "wget -qO- http://web:8080/")
	n.must("logs", name).says("serving")
	n.must("logs", "--service", "web", name).says("serving")
	n.must("sandboxes", "rm", "-f", name)
	n.configure("", service("echo no database; exit 9"))
	n.harness("run", "true").exits(125).says("web exited with code 9", "no database")
	n.checkIsEmpty()
}

func clusterPodsAreSafeByDefault(t *testing.T, n tenant) {
	n.kubectl("label", "namespace", n.name, "pod-security.kubernetes.io/enforce=restricted")
	n.harness("run", "true").exits(125).says("does not allow this sandbox", "sandboxes.user")
	name := n.idle("a", `[ ! -e /var/run/secrets ]; touch "$HOME/file"; echo "$KEY"`, "--user", "1000:1000", "-e", "KEY=made-up-key")
	assert.Check(t, !strings.Contains(n.kubectl("get", "pod", name, "-o", "yaml"), "made-up-key"))
	n.must("sandboxes", "rm", "-f", name)
	n.must("history", "--format", "json").says("***").omits("made-up-key")
	n.checkIsEmpty()
}

func clusterAPodThatCannotStartSaysWhy(_ *testing.T, n tenant) {
	n.harness("run", "--memory", "4000g", "true").exits(125).says("no node has room", "Insufficient memory")
	n.harness("run", "--image", n.cluster.image("absent:1"), "true").exits(125).says("cannot pull the image")
	n.harness("run", "--runtime", "gvisor", "true").exits(125).says(`RuntimeClass "gvisor" not found`)

	n.kubectl("create", "quota", "small", "--hard", "pods=1")
	until(n.t, "the quota counts", func() bool { return n.kubectl("get", "quota", "small", "-o", "jsonpath={.status.used.pods}") == "0" })
	first := n.idle("first", "")
	n.harness("run", "true").exits(125).says("quota", "--wait", "A stopped sandbox holds")
	givenUp, waiting := n.background("run", "--wait", "true"), n.background("run", "--wait", "echo", "at last")
	givenUp.await("Waiting for room")
	assert.Check(n.t, givenUp.signal(os.Kill).code != 0)
	n.must("sandboxes", "rm", "-f", first)
	waiting.wait().exits(0).says("at last")
	n.checkIsEmpty()
}

func clusterNothingIsDroppedInSilence(t *testing.T, n tenant) {
	n.configure("ports: [3000]", "network: {allow: [example.com]}", "limits: {pids: 100, disk: 1g}")
	n.harness("run", "-v", "/etc:/host", "--user", "agent", "--name", "Not_Valid", "--cap-add", "SYS_NICE", "-e", "a.b=c", "true").exits(125).
		says("the variable a.b", "network.allow", "limits.pids", "limits.disk", "sandboxes.ports", "the mount at /host", "the user agent", "Not_Valid", "--cap-add")
	assert.Check(t, is.Equal(n.kubectl("get", "pods,secrets,configmaps", "-o", "name"), "configmap/kube-root-ca.crt"))
	n.harness("network", "allow", "example.org").exits(2).says("works only on a Docker engine")
	n.harness("df").exits(2).says("works only on a Docker engine", "--cluster none")
	n.harness("--cluster", "absent", "sandboxes", "ls").exits(2).says(`no context "absent"`, "team/test")

	n.configure("", "cluster: {context: team/test, namespace: "+n.name+"}")
	n.must("run", "true")
	inFile := n.with("HARNESS_CLUSTER=")
	inFile.must("run", "echo", "from the file").says("from the file").omits("gives more")
	inFile.with("DOCKER_HOST="+n.cluster.engine.host).must("prune", "--all", "--dry-run").says("not this project's sandboxes on the cluster")
	inFile.harness("--cluster", "team/test", "sandboxes", "ls", "--contexts", "default").exits(2).says("cannot be used with --cluster")
	n.with("KUBECONFIG="+n.cluster.kubeconfig, "HARNESS_CLUSTER=test/typo").harness("doctor").exits(1).says(`there is no namespace "typo"`)
}

func clusterInit(t *testing.T, n tenant) {
	assert.NilError(t, os.Remove(filepath.Join(n.dir, "harness.yaml")))
	n.newRepository().must("init", "claude").says("images build --push").omits("--build-images")
	n.with("HARNESS_CLUSTER=", "ANTHROPIC_API_KEY=made-up").
		must("run", "--image", n.cluster.image(gitImage), "sh", "-c", "echo key $ANTHROPIC_API_KEY").says("key made-up")
}

func clusterADeletedPodIsReportedAsLost(_ *testing.T, n tenant) {
	n.newRepository()
	for short, flags := range map[string][]string{"plain": {"--clone"}, "kept": {"--clone", "--keep"}} {
		run := n.background(n.runArgs(short, "commit a; echo ready; exec sleep 3600", flags...)...)
		run.await("ready")
		n.kubectl("delete", "pod", n.container(short))
		run.wait().says("any work in it is lost").omits("no work", "Kept")
		n.must("history").omits(short)
	}
}

func clusterFromBuildToPod(t *testing.T, n tenant) {
	n.write("harness.yaml", "version: '1.0'\nimages: {agent: {}}")
	n.write("Dockerfile", "FROM "+base+"\nCOPY word /\nENTRYPOINT [\"cat\"]\nCMD [\"/word\"]\n")
	n.write("word", "first")
	n.harness("run").exits(125).says("names no registry")
	p := n.with("HARNESS_REGISTRY=" + n.cluster.registry)
	p.harness("run").exits(125).says("has not been pushed")

	builder := p.with("DOCKER_HOST=" + n.cluster.engine.host)
	builder.must("images", "build", "--push")
	assert.Check(t, is.Equal(p.must("run").omits("stale").stdout, "first"))
	n.write("word", "second")
	assert.Check(t, is.Equal(p.must("run").says("is stale", "word").stdout, "first"))
	builder.must("images", "build", "--push")
	// Both nodes may have the first image under the same tag.
	assert.Check(t, is.Equal(p.must("run", "--keep", "--name", "kept").omits("stale").stdout, "second"))
	assert.Check(t, is.Contains(n.kubectl("get", "pod", "kept", "-o", "jsonpath={.spec.containers[0].image}"), "@sha256:"))
}

func clusterCopyAndShell(t *testing.T, n tenant) {
	name := n.idle("a", "", "--user", "1000:1000")
	n.write("dir/it's a file", "content")
	n.must("cp", "dir", name+":/tmp/copy")
	n.must("shell", name, "-c", `ln -s /tmp/copy /tmp/link; stat -c %u /tmp/copy/*`).says("1000")
	n.harness("cp", "dir", name+":/etc/copy").exits(1).says("ermission denied")
	n.must("sandboxes", "stop", name)
	n.must("cp", "-L", name+":/tmp/link", "back")
	n.must("cp", name+":/tmp/copy/.", "back/contents")
	n.must("cp", name+":/tmp/copy/it's a file", "single")
	assert.Check(t, is.Equal(n.read("back/it's a file")+n.read("back/contents/it's a file")+n.read("single"), "contentcontentcontent"))
	n.harness("cp", name+":/absent", ".").exits(1).says("has no file or directory /absent")

	shell := n.terminal("shell", name).await("your changes stay").send("cat /tmp/copy/*; echo\n").await("content")
	n.checkVerdict(n.sandboxes()["a"], "in-use", "a shell is open in it")
	n.harness("sandboxes", "start", name).exits(1).says("leave the shell first")
	shell.send("exit 3\n").wait().exits(3)
	n.checkVerdict(n.sandboxes()["a"], "left-over")
}

func clusterMCP(_ *testing.T, n tenant) {
	n.configure("workspace: clone")
	n.newRepository()
	server := n.mcp()
	server.create("a").exits(0)
	server.call("write_file", "a", toolArguments{"path": "b", "content": "b\n"}).exits(0)
	server.exec("a", "cat b").exits(0).says("b\n")
	server.call("get_diff", "a", toolArguments{}).exits(0).says("+b")
	server.call("remove_sandbox", "a", toolArguments{}).exits(0)
	n.hasOnBranch(n.branch("a"), "b")
	n.checkIsEmpty()
}

func clusterOutagesLoseNothing(t *testing.T, n tenant) {
	n.newRepository()
	name := n.container("a")
	n.must(n.runArgs("a", "commit a; until [ -e /tmp/done ]; do sleep 0.1; done; exit 6", "--clone", "-d")...)
	waiting := n.background("wait", name)
	// This takes longer than the wait needs to find its sandbox.
	n.must("exec", name, "sleep", "1")
	n.hack("cluster", "restart-api", n.cluster.name)
	until(t, "the API server has read the Roles", func() bool { return n.harness("sandboxes", "release", name).code == 0 })

	node := strings.TrimPrefix(n.kubectl("get", "pod", name, "-o", "jsonpath={.spec.nodeName}"), "node")
	n.hack("cluster", "stop-node", n.cluster.name, node)
	// The cluster does not know yet that the node is lost.
	n.harness("prune", "-f").exits(1)
	until(t, "the node is known to be lost", func() bool { return strings.Contains(n.sandboxes()["a"].Reason, "does not answer") })
	n.checkVerdict(n.sandboxes()["a"], "kept", "node"+node)
	n.checkAction(n.prune("-f")["a"], "keep")

	n.hack("cluster", "start-node", n.cluster.name, node)
	until(t, "the node is back", func() bool { return n.harness("exec", "-d", name, "sh", "-c", "sleep 1; touch /tmp/done").code == 0 })
	assert.Check(t, is.Equal(waiting.wait().stdout, "6\n"), waiting.output())
	n.checkAction(n.prune("-f")["a"], "removed")
	n.hasOnBranch(n.branch("a"), "a")
	n.checkIsEmpty()
}
