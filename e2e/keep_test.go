package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// stubbornScript notes a request to stop, and carries on until it is killed.
const stubbornScript = `trap 'echo asked to stop' TERM; echo ready; while :; do sleep 3600 & wait; done`

// ended returns a channel that is closed when the process has exited.
func (p *process) ended() <-chan struct{} {
	ended := make(chan struct{})
	go func() { p.wait(); close(ended) }()
	return ended
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// markDuringARemoval starts a keep or a renew, and gives it the time to return if it is not going to wait.
func (p *project) markDuringARemoval(verb, name string, flags ...string) *process {
	before := len(p.marksOf(verb))
	command := p.background(append([]string{"sandboxes", verb, name}, flags...)...)
	ended := command.ended()
	until(p.t, "the mark is written", func() bool { return isClosed(ended) || len(p.marksOf(verb)) > before })
	receiveWithin(time.Second, ended)
	return command
}

// checkToldTheTruth checks that a keep or a renew succeeded if, and only if, its sandbox is still there.
func (p *project) checkToldTheTruth(r result, name string) {
	p.t.Helper()
	stays := p.exists("container", name)
	assert.Check(p.t, (r.code == 0) == stays, "%s exited with code %d, and it is %t that the sandbox stays: %s", r.command, r.code, stays, r.stderr)
}

func TestKeepDuringALongStopTellsTheTruth(t *testing.T) {
	t.Parallel()
	// The longer stop outlasts the half minute for which a keep would wait for an ordinary prune.
	for name, stopTimeout := range map[string]int{"the prune waits": 36, "the prune is killed": 8} {
		t.Run(name, func(t *testing.T) {
			p := parallel(t)
			sandbox := p.runningScript("a", stubbornScript, append(p.deadOwner(), "--rm", "--stop-timeout", fmt.Sprint(stopTimeout))...)
			p.awaitLog(sandbox, "ready")
			prune := p.background("prune", "-f", "--min-age", "0")
			p.awaitLog(sandbox, "asked to stop")
			killedAt := time.Now().Add(time.Duration(stopTimeout) * time.Second)
			if name == "the prune is killed" {
				prune.kill()
			}
			keep, renew := p.background("sandboxes", "keep", sandbox), p.background("sandboxes", "renew", "--ttl", "1h", sandbox)
			keep.wait()
			renew.wait()
			prune.wait()
			until(t, "the engine has finished the stop", func() bool {
				return !p.exists("container", sandbox) || time.Since(killedAt) > 15*time.Second
			})
			p.checkToldTheTruth(keep.wait(), sandbox)
			p.checkToldTheTruth(renew.wait(), sandbox)
		})
	}
}

func TestKeepDoesNotTrustARenewThatIsStillWaiting(t *testing.T) {
	p := parallel(t)
	name := p.created("a", base)
	prune, resume := p.pausedAt("DELETE .*/containers/", "prune", "-f", "--min-age", "0")
	renew := p.markDuringARemoval("renew", name, "--ttl", "1h")
	keep := p.markDuringARemoval("keep", name)
	resume()
	prune.wait().exits(0)
	p.checkToldTheTruth(renew.wait(), name)
	p.checkToldTheTruth(keep.wait(), name)
}

func TestKeepAsAnAttachedRunEndsTellsTheTruth(t *testing.T) {
	p := parallel(t).withBase()
	name := p.container("a")
	run, resume := p.pausedAt("DELETE .*/containers/", "run", "--name", name, "true")
	keep := p.markDuringARemoval("keep", name)
	renew := p.markDuringARemoval("renew", name, "--ttl", "1h")
	resume()
	run.wait().exits(0)
	p.checkToldTheTruth(keep.wait(), name)
	p.checkToldTheTruth(renew.wait(), name)
}

func TestAnOpenShellDoesNotUndoRunKeep(t *testing.T) {
	p := parallel(t).withBase()
	openShell := func(short string) *process {
		shell := p.background("shell", p.container(short), "-c", "echo ready; sleep 3600")
		shell.await("ready")
		return shell
	}
	run := p.working("entered", "--keep")
	shell := openShell("entered")
	p.docker("stop", p.container("entered"))
	run.wait().says("Kept")
	shell.wait()

	// The frozen run learns that its command has ended only after a shell has opened in a copy of the sandbox.
	run = p.working("copied", "--keep")
	assert.NilError(t, run.cmd.Process.Signal(syscall.SIGSTOP))
	p.docker("stop", p.container("copied"))
	shell = openShell("copied")
	run.signal(syscall.SIGCONT).says("Kept")
	shell.signal(syscall.SIGTERM)
	p.pruneLeaves("entered", "copied")
}

func TestABuildSparesTheImageOfAWaitingRun(t *testing.T) {
	p := parallel(t)
	p.writeDockerfile()
	p.atVersion("1.0").build("--build-arg", "V=first")

	// The run needs all the memory of a tiny engine, so it waits for as long as it can see any running container.
	p.running("tenant")
	var vacated atomic.Bool
	tiny := p.withEngineInfo(func(info map[string]any) { info["MemTotal"] = 64 << 20 }, func(w http.ResponseWriter, r *http.Request) bool {
		if !vacated.Load() || !strings.HasSuffix(r.URL.Path, "/containers/json") {
			return false
		}
		_, _ = io.WriteString(w, "[]")
		return true
	})
	run := tiny.atVersion("1.0").background("run", "--wait", "--memory", "64m", "sh", "-c", "echo $V")
	run.await("Waiting for")

	// The run waits for a version, so it takes whichever image has that version when the wait ends.
	image := p.atVersion("1.0").build("--build-arg", "V=rebuilt")
	p.atVersion("1.1").build("--build-arg", "V=newer")
	assert.Check(t, p.exists("image", image), "a build of a later version removed it")
	p.after(2*time.Hour).atVersion("1.1").must("images", "prune", "-f")
	assert.Check(t, p.exists("image", image), "a prune removed it after a long wait")

	vacated.Store(true)
	assert.Check(t, is.Equal(run.wait().exits(0).stdout, "rebuilt\n"))
}
