package e2e

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// failureRecorder stands in for a test that is expected to fail.
type failureRecorder struct {
	testing.TB

	failures buffer
}

func (r *failureRecorder) Errorf(format string, args ...any) {
	fmt.Fprintf(&r.failures, format+"\n", args...)
}

func (r *failureRecorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func TestAHangFailsTheTestAndSaysWhatItWaitedFor(t *testing.T) {
	t.Parallel()
	shortWait := timeLimits{wait: time.Second, test: time.Minute}
	for name, c := range map[string]struct {
		limits timeLimits
		hang   func(*project)
		want   string
	}{
		"command": {
			shortWait, func(p *project) { p.try("sleep", "600") },
			`waited 1s for "sleep 600" to exit`,
		},
		"child that holds the output open": {
			shortWait, func(p *project) { p.try("sh", "-c", "sleep 10 &") },
			`waited 1s for "sh -c sleep 10 &" to exit and close its output`,
		},
		"terminal": {
			shortWait, func(p *project) { p.inTerminal(p.command("sh", "-c", "echo ready; read line")).await("ready").wait() },
			"It had printed:\nready",
		},
		"channel": {
			shortWait, func(p *project) { receive(p.t, "an answer", make(chan int)) },
			"waited 1s for an answer",
		},
		"wait outside the helpers": {
			timeLimits{wait: time.Minute, test: time.Second},
			func(p *project) { _ = p.command("sleep", "600").Run() },
			"the test did not finish within 1s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			recorder := &failureRecorder{TB: t}
			deadlinesMutex.Lock()
			deadlines[recorder] = startDeadline(recorder, c.limits)
			deadlinesMutex.Unlock()
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				c.hang(&project{t: recorder})
			}()
			receive(t, "the hang to be cut short", ended)
			assert.Check(t, is.Contains(recorder.failures.String(), c.want))
		})
	}
}
