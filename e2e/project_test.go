package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/poll"
)

// project is a directory with its own name and Docker configuration. Everything that it makes on the engine is removed
// after the test.
type project struct {
	t    testing.TB
	name string
	dir  string
	home string
	env  []string
	// plugin is the binary that the project's Docker configuration has.
	plugin string
	// alone is set if the engine is deleted after the test, so that nothing has to be removed from it.
	alone bool
}

func newProjectName() string { return "e2e-" + strings.ToLower(rand.Text()[:8]) }

func newProject(t testing.TB, env ...string) *project {
	t.Helper()
	deadlineOf(t)
	p := &project{t: t, name: newProjectName(), home: t.TempDir(), plugin: plugin}
	p.dir = filepath.Join(p.home, p.name)
	assert.NilError(t, os.Mkdir(p.dir, 0o755))
	assert.NilError(t, os.MkdirAll(filepath.Join(p.home, "docker", "cli-plugins"), 0o755))
	assert.NilError(t, os.Symlink(plugin, filepath.Join(p.home, "docker", "cli-plugins", "docker-harness")))
	p.env = append([]string{
		"DOCKER_CONFIG=" + filepath.Join(p.home, "docker"), "XDG_STATE_HOME=" + filepath.Join(p.home, "state"),
		"HARNESS_PROJECT=", "HARNESS_VERSION=", "HARNESS_REGISTRY=", "HARNESS_CLUSTER=", "KUBECONFIG=" + filepath.Join(p.home, "kubeconfig"),
		"DOCKER_DEFAULT_PLATFORM=",
		"CI=", "GITLAB_CI=", "TF_BUILD=", "JENKINS_URL=", "KUBERNETES_SERVICE_HOST=",
		"GITHUB_ACTIONS=", "GITHUB_RUN_ID=", "CI_JOB_ID=", "NO_COLOR=", "TERM=xterm-256color",
	}, env...)
	t.Cleanup(p.cleanUp)
	return p
}

// parallel marks the test as parallel, and returns a new project on the engine that the tests share.
func parallel(t *testing.T) *project {
	t.Helper()
	t.Parallel()
	return newProject(t)
}

// parallelWithMounts is parallel for a test in which a sandbox reads or writes the project's own files.
func parallelWithMounts(t *testing.T) *project {
	t.Helper()
	notOnEmulatedEngine(t, "it does not have this machine's files")
	return parallel(t)
}

func notOnEmulatedEngine(t *testing.T, reason string) {
	t.Helper()
	if onEmulatedEngine() {
		t.Skip("this runs on every engine but the emulated one, because " + reason)
	}
}

func onEmulatedEngine() bool { return os.Getenv("HARNESS_TEST_FLAVOUR") == "vm" }

func (p *project) cleanUp() {
	if p.alone {
		return
	}
	removeAll := func(remove []string, list ...string) {
		if found := p.try("docker", list...).lines(); len(found) > 0 {
			p.try("docker", append(remove, found...)...)
		}
	}
	removeAll([]string{"rm", "-fv"}, "ps", "-aq", "--filter", "label=harness.project="+p.name)
	removeAll([]string{"rm", "-fv"}, "ps", "-aq", "--filter", "name="+p.name)
	removeAll([]string{"rm", "-fv"}, "ps", "-aq", "--filter", "label=harness.companion.project="+p.name)
	removeAll([]string{"network", "rm"}, "network", "ls", "-q", "--filter", "label=harness.network.project="+p.name)
	removeAll([]string{"network", "rm"}, "network", "ls", "-q", "--filter", "label=harness.mark.project="+p.name)
	removeAll([]string{"network", "rm"}, "network", "ls", "-q", "--filter", "name="+p.name)
	removeAll([]string{"volume", "rm"}, "volume", "ls", "-q", "--filter", "name="+p.name)
	removeAll([]string{"rmi", "-f"}, "images", "--format", "{{.Repository}}:{{.Tag}}", "--filter", "reference="+p.name+"*")
	removeAll([]string{"rmi", "-f"}, "images", "-aq", "--filter", "label=harness.image.project="+p.name)
}

// with returns the same project with more environment variables.
func (p *project) with(env ...string) *project {
	changed := *p
	changed.env = append(slices.Clone(p.env), env...)
	return &changed
}

// atVersion returns the same project at another version, as another checkout would see it.
func (p *project) atVersion(version string) *project { return p.with("HARNESS_VERSION=" + version) }

func (p *project) write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	assert.NilError(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.NilError(p.t, os.WriteFile(path, []byte(content), 0o644))
}

// writeRandomFile writes a file for a Dockerfile to COPY. Unlike random bytes from a RUN, it gives the same layer again
// after the build cache has been pruned.
func (p *project) writeRandomFile(name string, size int) {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	p.write(name, string(content))
}

func (p *project) read(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	assert.NilError(p.t, err)
	return string(content)
}

// result is how a command ended.
type result struct {
	t              testing.TB
	command        string
	stdout, stderr string
	code           int
}

func (p *project) command(name string, args ...string) *exec.Cmd {
	cmd := testCommand(p.t, name, args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), p.env...)
	return cmd
}

// try runs any command in the project's directory, whatever its exit code.
func (p *project) try(name string, args ...string) result {
	p.t.Helper()
	return p.start(p.command(name, args...)).wait()
}

// setUp runs a command that downloads or compiles something, which has to succeed.
// With cold caches that is slow, so only the deadline of the whole test applies.
func (p *project) setUp(name string, args ...string) result {
	p.t.Helper()
	proc := p.start(p.command(name, args...))
	proc.waitLimit = deadlineOf(p.t).test
	return proc.wait().exits(0)
}

// harness runs the plugin under docker, whatever its exit code.
func (p *project) harness(args ...string) result {
	p.t.Helper()
	return p.try("docker", append([]string{"harness"}, args...)...)
}

// must runs the plugin, which has to succeed.
func (p *project) must(args ...string) result {
	p.t.Helper()
	return p.harness(args...).exits(0)
}

// docker runs docker, which has to succeed, and returns what it printed.
func (p *project) docker(args ...string) string {
	p.t.Helper()
	return strings.TrimSpace(p.try("docker", args...).exits(0).stdout)
}

func (r result) exits(code int) result {
	r.t.Helper()
	assert.Equal(r.t, r.code, code, "%s\nstdout: %s\nstderr: %s", r.command, r.stdout, r.stderr)
	return r
}

// says checks that each phrase was printed, on either stream.
func (r result) says(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		assert.Check(r.t, is.Contains(r.stdout+r.stderr, phrase), r.command)
	}
	return r
}

func (r result) omits(phrases ...string) result {
	r.t.Helper()
	for _, phrase := range phrases {
		assert.Check(r.t, !strings.Contains(r.stdout+r.stderr, phrase), "%s printed %q:\n%s%s", r.command, phrase, r.stdout, r.stderr)
	}
	return r
}

func (r result) lines() []string {
	return strings.FieldsFunc(r.stdout, func(c rune) bool { return c == '\n' })
}

// rows decodes output that has one JSON object on each line.
func rows[T any](r result) []T {
	r.t.Helper()
	all := make([]T, len(r.lines()))
	for i, line := range r.lines() {
		assert.NilError(r.t, json.Unmarshal([]byte(line), &all[i]), line)
	}
	return all
}

func byKey[T any](all []T, key func(T) string) map[string]T {
	index := map[string]T{}
	for _, row := range all {
		index[key(row)] = row
	}
	return index
}

// process is a command that runs in the background.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	waitLimit      time.Duration
	wait           func() result
}

func (p *project) start(cmd *exec.Cmd) *process {
	p.t.Helper()
	proc := &process{t: p.t, cmd: cmd, waitLimit: deadlineOf(p.t).wait}
	cmd.Stdout, cmd.Stderr = &proc.stdout, &proc.stderr
	assert.NilError(p.t, cmd.Start())
	proc.wait = sync.OnceValue(func() result {
		var err error
		code := waitForExit(p.t, cmd, proc.waitLimit, proc.output, func() { err = cmd.Wait() })
		if code == 0 {
			assert.Check(p.t, err)
		}
		return result{p.t, strings.Join(cmd.Args, " "), proc.stdout.String(), proc.stderr.String(), code}
	})
	return proc
}

// background starts the plugin without docker in front of it, so that signals go to the plugin itself.
func (p *project) background(args ...string) *process {
	p.t.Helper()
	proc := p.start(p.command(p.plugin, args...))
	p.t.Cleanup(proc.kill)
	return proc
}

// owner starts a process that only sleeps, to be the owner of a sandbox.
func (p *project) owner() *process {
	proc := p.start(p.command("sleep", "3600"))
	p.t.Cleanup(proc.kill)
	return proc
}

func (p *process) pid() string { return strconv.Itoa(p.cmd.Process.Pid) }

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	p.wait()
}

func (p *process) signal(signal os.Signal) result {
	assert.NilError(p.t, p.cmd.Process.Signal(signal))
	return p.wait()
}

func (p *process) await(phrase string) {
	p.t.Helper()
	eventually(p.t, func() poll.Result { return poll.Compare(is.Contains(p.output(), phrase)) })
}

// buffer can be read while a process writes to it.
type buffer struct {
	mutex sync.Mutex
	bytes bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.bytes.Write(p)
}

func (b *buffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.bytes.String()
}

// eventually repeats a check until it succeeds. It allows two minutes, because the emulated engine is slow.
func eventually(t testing.TB, check func() poll.Result) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for {
		outcome := check()
		if outcome.Done() {
			return
		}
		assert.Assert(t, time.Now().Before(deadline), outcome.Message())
		time.Sleep(100 * time.Millisecond)
	}
}

func until(t testing.TB, what string, done func() bool) {
	t.Helper()
	eventually(t, func() poll.Result {
		if done() {
			return poll.Success()
		}
		return poll.Continue("still waiting until %s", what)
	})
}
