package mcp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/limits"
)

// troubles is what has gone wrong in a sandbox, and has not been told to the model yet.
type troubles struct {
	mutex sync.Mutex
	// listening is not set while the sandbox is created, because the warnings of that time may name other sandboxes.
	listening  bool
	warnings   []string
	memoryKill bool
	// refused has the count of the refusals that have been reported, by host and port.
	refused map[string]int
}

func (t *troubles) beginListening() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.listening = true
}

// maxReported limits how many warnings, and how many hosts, one result names.
const maxReported = 5

func (t *troubles) note(n harness.Notice) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if warning := n.String(); t.listening && n.Level == harness.Warning && len(t.warnings) < maxReported && !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

func (t *troubles) noteMemoryKill() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.memoryKill = true
}

func (t *troubles) hadMemoryKill() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.memoryKill
}

// newTroubles says in words what has gone wrong since the last call. wasKilled makes it look for the cause of a SIGKILL.
func (b *box) newTroubles(ctx context.Context, wasKilled bool) (lines []string) {
	t := &b.troubles
	// The engine may report a memory kill a moment after the command's exit.
	for range 25 {
		if !wasKilled || t.hadMemoryKill() || parallel.Sleep(ctx, 20*time.Millisecond) != nil {
			break
		}
	}
	if wasKilled {
		if stopped := b.explainNotRunning(ctx); stopped != nil {
			lines = append(lines, stopped.Error()+".")
		}
	}
	var refusals []harness.Refusal
	var err error
	if b.hasProxy {
		refusals, err = b.client.Refusals(ctx, b.id)
	}
	if err != nil && ctx.Err() == nil && !isGone(err) {
		lines = append(lines, fmt.Sprintf("It is not known whether a host was refused: %v", err))
	}

	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.memoryKill {
		lines = append(lines, "Out of memory: a process in the sandbox was killed. Its memory limit when it was created: "+limits.Memory.Format(b.memoryBytes)+".")
	}
	lines = slices.Concat(lines, t.newRefusals(refusals), t.warnings)
	t.memoryKill, t.warnings = false, nil
	for i, line := range lines {
		lines[i] = shorten(line, maxErrorBytes/maxReported)
	}
	return lines
}

func (t *troubles) newRefusals(all []harness.Refusal) (lines []string) {
	counts, reasons := map[string]int{}, map[string]string{}
	var endpoints []string
	for _, r := range all {
		if counts[r.Endpoint()] == 0 {
			endpoints = append(endpoints, r.Endpoint())
		}
		counts[r.Endpoint()], reasons[r.Endpoint()] = counts[r.Endpoint()]+r.Count, r.Reason
	}
	endpoints = slices.DeleteFunc(endpoints, func(endpoint string) bool { return counts[endpoint] <= t.refused[endpoint] })
	if len(endpoints) == 0 {
		return nil
	}
	t.refused = counts
	for _, endpoint := range endpoints[:min(len(endpoints), maxReported)] {
		lines = append(lines, fmt.Sprintf("Refused host: %q (%s).", endpoint, reasons[endpoint]))
	}
	if more := len(endpoints) - maxReported; more > 0 {
		lines = append(lines, fmt.Sprintf("Another %d hosts were refused.", more))
	}
	return append(lines, "Only the user can allow a host.")
}
