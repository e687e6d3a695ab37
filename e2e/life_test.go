//go:build throwaway

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestKeptFailureAndWatchOutliveTheEngine(t *testing.T) {
	e, p := alone(t)
	p.withBase("limits: {pids: 50}")
	kept := p.container("kept")
	p.harness("run", "--keep-on-failure", "--name", kept, "-v", "/data", "sh", "-c", "echo evidence >/data/file; false").exits(1)
	p.try("docker", "volume", "prune", "-af")
	p.docker("volume", "prune", "-f")
	p.docker("network", "prune", "-f")

	watch := p.background("watch", "--min-age", "0")
	watch.await("Nothing to prune")
	ui := p.dashboard().shows(kept)
	// The frozen watch misses this container's events, so it can only cap the container by listing them all again.
	assert.NilError(t, watch.cmd.Process.Signal(syscall.SIGSTOP))
	e.crash()
	missed := p.running("missed")
	assert.NilError(t, watch.cmd.Process.Signal(syscall.SIGCONT))
	watch.await("lost")
	watch.await(missed + ": pids 50")
	watch.await(p.running("seen") + ": pids 50")
	watch.signal(os.Interrupt)
	ui.shows(missed)

	p.checkVerdict(p.sandboxes("--min-age", "0")["kept"], "kept", "keep-on-failure")
	p.must("shell", kept, "-c", "cat /data/file").says("evidence")
}

func TestTwentyWaitersDoNotAllPass(t *testing.T) {
	_, p := alone(t)
	total, err := strconv.ParseInt(p.docker("info", "--format", "{{.MemTotal}}"), 10, 64)
	assert.NilError(t, err)
	p.withBase(fmt.Sprintf("limits: {memory: %db}", total*3/10))
	var waiters []*process
	for range 20 {
		waiters = append(waiters, p.background("run", "-d", "--wait", "sleep", "3600"))
	}
	running := func() []string { return strings.Fields(p.docker("ps", "-q")) }
	for _, waiter := range waiters {
		until(t, "each has started or waits", func() bool { return waiter.stdout.String()+waiter.stderr.String() != "" })
	}
	until(t, "three run", func() bool { return len(running()) >= 3 })
	time.Sleep(3 * time.Second)
	first := running()
	assert.Assert(t, is.Len(first, 3))
	p.must("run", "true").says("lacks the memory", "--wait")

	p.docker("rm", "-f", first[0])
	until(t, "the next one runs", func() bool { return len(running()) >= 3 })
	for _, waiter := range waiters {
		_ = waiter.cmd.Process.Signal(os.Interrupt)
	}
	for _, waiter := range waiters {
		assert.Check(t, is.Contains([]int{0, 130}, waiter.wait().code), waiter.wait().stderr)
	}
	assert.Check(t, is.Len(running(), 3))
	assert.Check(t, is.Len(p.marks(), 0))
}
