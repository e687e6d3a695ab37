package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"
)

// timeLimits say how long a test may take. They are generous, because they are there to catch a hang, not slow code.
type timeLimits struct {
	// wait is for one command to exit, one request to be answered, or one value to arrive on a channel.
	wait time.Duration
	test time.Duration
}

var (
	normalLimits = timeLimits{wait: 5 * time.Minute, test: 20 * time.Minute}
	longLimits   = timeLimits{wait: 30 * time.Minute, test: 3 * time.Hour}
)

// cleanUpTime is how long a test has to end after its deadline, before the whole run is aborted.
const cleanUpTime = 2 * time.Minute

// deadline bounds one test. Every test that makes a project or an engine gets one.
type deadline struct {
	timeLimits

	ctx context.Context
}

var (
	deadlinesMutex sync.Mutex
	deadlines      = map[testing.TB]*deadline{}
	// longTests holds the names of the tests that have called allowLongRun.
	longTests sync.Map
)

// allowLongRun gives a test and its subtests the long limits. Call it before making a project or an engine.
func allowLongRun(t testing.TB) { longTests.Store(t.Name(), true) }

func limitsOf(t testing.TB) timeLimits {
	topLevelName, _, _ := strings.Cut(t.Name(), "/")
	_, isLong := longTests.Load(topLevelName)
	_, isBenchmark := t.(*testing.B)
	if isLong || isBenchmark || onEmulatedEngine() {
		return longLimits
	}
	return normalLimits
}

// deadlineOf returns the test's deadline, and starts its clock on the first call.
// That call has to come after t.Parallel, or the time spent waiting for a turn would count.
func deadlineOf(t testing.TB) *deadline {
	deadlinesMutex.Lock()
	defer deadlinesMutex.Unlock()
	if deadlines[t] == nil {
		deadlines[t] = startDeadline(t, limitsOf(t))
	}
	return deadlines[t]
}

func startDeadline(t testing.TB, limits timeLimits) *deadline {
	ctx, cancel := context.WithCancel(context.Background())
	fail := time.AfterFunc(limits.test, func() {
		t.Errorf("the test did not finish within %s, so its commands are being killed", limits.test)
		cancel()
	})
	// Go cannot stop one goroutine from outside. The panic at least names the test and shows where it is blocked.
	abort := time.AfterFunc(limits.test+cleanUpTime, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s is still blocked %s after its deadline", t.Name(), cleanUpTime))
	})
	t.Cleanup(func() {
		fail.Stop()
		abort.Stop()
		cancel()
	})
	return &deadline{timeLimits: limits, ctx: ctx}
}

// testCommand is exec.Command for a process that is killed when the test ends or reaches its deadline.
func testCommand(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx := deadlineOf(t).ctx
	if ctx.Err() != nil {
		// A test that has run out of time still has to remove its containers and stop its engine.
		return exec.Command(name, args...)
	}
	return exec.CommandContext(ctx, name, args...)
}

// runOutsideTests runs a command that belongs to no single test, and returns all that it printed.
func runOutsideTests(name string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), normalLimits.test)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.WaitDelay = cleanUpTime
	output, err := cmd.CombinedOutput()
	return output, errors.Join(err, ctx.Err())
}

// receive reads from a channel, and fails the test if nothing arrives in time.
func receive[T any](t testing.TB, what string, channel <-chan T) T {
	t.Helper()
	limit := deadlineOf(t).wait
	value, arrived := receiveWithin(limit, channel)
	if !arrived {
		t.Fatalf("waited %s for %s", limit, what)
	}
	return value
}

func receiveWithin[T any](limit time.Duration, channel <-chan T) (value T, arrived bool) {
	select {
	case value = <-channel:
		return value, true
	case <-time.After(limit):
		return value, false
	}
}

// waitForExit waits until a started command has exited and its output has been read, which the function finish does.
// If that takes too long, it kills the command, fails the test and returns the exit code -1.
func waitForExit(t testing.TB, cmd *exec.Cmd, limit time.Duration, output func() string, finish func()) (code int) {
	t.Helper()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		finish()
	}()
	if _, inTime := receiveWithin(limit, finished); inTime {
		return cmd.ProcessState.ExitCode()
	}
	_ = cmd.Process.Kill()
	commandLine := strings.Join(cmd.Args, " ")
	t.Errorf("waited %s for %q to exit and close its output. It had printed:\n%s", limit, commandLine, output())
	return -1
}
