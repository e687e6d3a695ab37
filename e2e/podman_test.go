//go:build throwaway

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// Podman serves Docker's API, but makes a bridge when it is asked for the config-only network that a mark is.
func TestPodmanIsOnlyRead(t *testing.T) {
	t.Parallel()
	p := newThrowawayOf(t, "podman").project()
	p.writeDockerfile()
	running, stopped := p.running("running"), p.exited("stopped", "true")
	// An earlier release made this bridge, and reported that the sandbox was kept.
	marked := p.exited("marked", "true")
	p.docker("network", "create", "--config-only", "--label", "harness.mark=keep", "--label", "harness.mark.version=1",
		"--label", "harness.mark.project="+p.name, "--label", "harness.mark.sandbox="+p.inspect(marked, "{{.Id}}"),
		"harness-keep-abcdefghijkl")
	open := p.running("open", "--security-opt", "unmask=ALL", "--ipc", "host")
	p.harness("verify", open).exits(1).says("not confined", "the host's IPC namespace", "/proc are not protected")
	p.must("verify", running).omits("not protected", "unknown")
	podman := "Podman Engine " + p.docker("version", "--format", "{{.Server.Version}}")

	everything := func() []string {
		var all []string
		for _, list := range []string{"ps -a --format {{.Names}}:{{.State}}", "network ls -q", "volume ls -q", "images -aq"} {
			all = append(all, strings.Fields(p.docker(strings.Fields(list)...))...)
		}
		return slices.Sorted(slices.Values(all))
	}
	before := everything()
	refuses := func(command string) {
		t.Helper()
		r := p.harness(strings.Fields(command)...)
		assert.Check(t, r.code != 0, command)
		assert.Check(t, is.Equal(r.stdout, ""), command)
		r.says(podman+" cannot store", "commands that read work", "use Docker Engine")
	}

	for _, command := range []string{
		"run --image " + base + " true", "run -d --image " + base + " true", "run --keep --image " + base + " true",
		"run true", "images build", "prune -f --min-age 0", "prune -f", "images prune -f",
		"sandboxes keep " + stopped, "sandboxes unkeep " + marked, "sandboxes renew --ttl 1h " + running,
		"sandboxes release " + running, "sandboxes stop " + running, "sandboxes rm " + stopped, "sandboxes rm -f " + running,
		"limits set --default --pids 50", "limits set --pids 50 " + running, "limits unset --default --pids",
		"limits apply", "watch", "clean -f " + running, "shell " + stopped, "project adopt",
	} {
		refuses(command)
	}

	for command, phrase := range map[string]string{
		"sandboxes ls": running, "sandboxes inspect " + stopped: stopped, "images ls": "VERDICT",
		"prune --dry-run --min-age 0": "would-remove", "stats --no-stream": running, "df": "sandboxes",
		"history": "REMOVED", "config": p.name, "labels": "harness.project=" + p.name, "limits ls": running,
	} {
		assert.Check(t, is.Contains(p.must(strings.Fields(command)...).stdout, phrase), command)
	}
	listed := p.sandboxes("--min-age", "0")
	p.checkVerdict(listed["marked"], "kept", "has a mark that this release cannot read")
	p.checkVerdict(listed["stopped"], "left-over")

	checks := p.doctor()
	p.checkStatus(checks["marks"], "fail", podman+" cannot store", "use Docker Engine")
	p.checkStatus(checks["engine"], "ok", podman)
	assert.Check(t, !strings.Contains(checks["engine"].Detail, "Docker"), checks["engine"].Detail)

	_, size, _ := strings.Cut(checks["disk"].Detail, " free of ")
	size, _, _ = strings.Cut(size, " ")
	p.must("df").says(" free of " + size + " on")
	p.checkStatus(checks["buildkit"], "fail", podman+" has no BuildKit")

	// With a harness.yaml, the first mark that a command writes is that of the project's rules.
	p.write("harness.yaml", "network: {allow: [example.com]}\n")
	for _, command := range []string{"network apply", "run true", "prune -f --min-age 0", "sandboxes keep " + stopped} {
		refuses(command)
	}

	assert.Check(t, is.DeepEqual(everything(), before))
	_, err := os.Stat(filepath.Join(p.home, "state", "docker-harness", "history.jsonl"))
	assert.Check(t, is.ErrorIs(err, os.ErrNotExist))
}
