//go:build throwaway

package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestAnEngineRestartDoesNotMakeAnOrphanYoung(t *testing.T) {
	e, p := alone(t)
	dead := p.deadOwner()
	policies := []string{"always"}
	// After a crash, Engine 20.10 stops the containers that are still running, and takes that for a person's stop.
	if !strings.HasPrefix(p.docker("version", "--format", "{{.Server.Version}}"), "20.") {
		policies = append(policies, "unless-stopped")
	}
	for _, policy := range policies {
		p.running(policy, append(dead, "--restart", policy)...)
	}
	byHand := p.running("by-hand", dead...)
	made := time.Now()
	until(t, "they are old", func() bool { return p.sandboxes("--min-age", "4s")["by-hand"].Verdict == "left-over" })

	e.crash()
	p.docker("start", byHand)
	for _, policy := range policies {
		until(t, "the engine has started it", func() bool { return p.isRunning(p.container(policy)) })
	}
	// This age reaches back to before the restart, but not to the first start.
	listed := p.sandboxes("--min-age", (time.Since(made) - time.Second).Truncate(time.Second).String())
	for _, policy := range policies {
		p.checkVerdict(listed[policy], "left-over")
	}
	p.checkVerdict(listed["by-hand"], "in-use")
	p.pruneLeaves("by-hand")
}
