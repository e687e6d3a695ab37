//go:build throwaway

package e2e

import (
	"testing"
	"time"
)

func TestAnEngineRestartDoesNotMakeAnOrphanYoung(t *testing.T) {
	e, p := alone(t)
	dead := p.deadOwner()
	// After a crash the engine stops what is still running, and then starts only what has this policy.
	byPolicy := p.running("by-policy", append(dead, "--restart", "always")...)
	byHand := p.running("by-hand", dead...)
	made := time.Now()
	until(t, "they are old", func() bool { return p.sandboxes("--min-age", "4s")["by-hand"].Verdict == "left-over" })

	e.crash()
	p.docker("start", byHand)
	until(t, "the engine has started it", func() bool { return p.isRunning(byPolicy) })
	// This age reaches back to before the restart, but not to the first start.
	listed := p.sandboxes("--min-age", (time.Since(made) - time.Second).Truncate(time.Second).String())
	p.checkVerdict(listed["by-policy"], "left-over")
	p.checkVerdict(listed["by-hand"], "in-use")
	p.pruneLeaves("by-hand")
}
