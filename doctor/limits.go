package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/probe"
	"github.com/docker-harness/docker-harness/limits"
)

// comfortable is the least that an agent with a compiler and a test run gets by on.
func comfortable() limits.Caps {
	return limits.Caps{limits.CPUs: units.NanoPerCPU / 2, limits.Memory: 1 << 30}
}

func (e *exam) checkLimits(context.Context) Result {
	report, err := e.caps()
	if err != nil {
		return unreadable(err)
	}
	if len(report.Caps) == 0 {
		return info("no caps are set, so one agent can starve the machine").fix("docker harness limits set --default --cpus 2 --memory 4g")
	}
	var found findings
	var over []string
	for _, s := range report.Sandboxes {
		if s.Running && len(s.Over) > 0 {
			over = append(over, s.Name)
		}
	}
	if len(over) > 0 {
		found.add("docker harness limits apply", "%s uncapped or above the caps (%s): %s", text.Count(len(over), "sandbox"), report.Caps, text.Some(over))
	}
	for _, r := range limits.Resources() {
		if value, least := report.Caps[r], comfortable()[r]; value > 0 && value < least {
			found.add(fmt.Sprintf("docker harness limits set --default --%s %s", r, r.Format(least)),
				"the %s cap of %s is under %s, which agents rarely get by on", r, r.Format(value), r.Format(least))
		}
	}
	proof := e.proveCaps(report.Caps, &found)
	return found.or(ok("%s; %s", report.Caps, strings.Join(append(report.Notes, proof), "; ")))
}

// proveCaps adds the caps that the engine does not really enforce, and says what it did.
func (e *exam) proveCaps(caps limits.Caps, found *findings) string {
	reading, err := e.probe()
	if errors.Is(err, errNoProbe) || errors.Is(err, probe.ErrNoImage) {
		return "their enforcement was not tried: " + err.Error()
	}
	if err != nil {
		found.add("try the same caps with docker run, and look at the engine's log", "a container with these caps did not run: %s", text.Joined(err))
		return ""
	}
	const fix = "enable that cgroup controller on the engine's host; a rootless engine needs cgroup v2, with the controller delegated"
	for _, r := range limits.Resources() {
		// The kernel rounds memory to pages, and CPU time to microseconds.
		if want, got := caps[r], reading.Enforced[r]; want > 0 && (got == 0 || got > want+want/100) {
			found.add(fix, "the engine does not enforce the %s cap of %s: inside a container it is %s", r, r.Format(want), r.Format(got))
		}
	}
	if caps[limits.Memory] > 0 && reading.Swaps {
		return "each is enforced, as read inside a container, but the kernel does not cap swap"
	}
	return "each is enforced, as read inside a container"
}

func (e *exam) checkCapacity(context.Context) Result {
	report, err := e.caps()
	if err != nil {
		return unreadable(err)
	}
	var found findings
	var sums []string
	for _, r := range []limits.Resource{limits.CPUs, limits.Memory} {
		weigh := func(fix, arithmetic string, sum int64) {
			if all := report.Engine[r]; sum > all {
				found.add(fix, "%s: %s %s, more than the engine's %s", r, arithmetic, r.Format(sum), r.Format(all))
			} else if sum > 0 {
				sums = append(sums, fmt.Sprintf("%s: %s %s of the engine's %s", r, arithmetic, r.Format(sum), r.Format(all)))
			}
		}
		weigh("lower sandboxes.parallel or the caps, or give the engine more",
			fmt.Sprintf("%d in parallel × %s =", e.Parallel, r.Format(report.Caps[r])), int64(e.Parallel)*report.Caps[r])
		running, _ := report.Committed(r)
		weigh("stop some, or start them with docker harness run --wait", "the caps of what runs now add up to", running)
	}
	if len(sums) == 0 {
		return found.or(info("nothing to weigh without caps and sandboxes.parallel; the engine has %s", report.Engine))
	}
	return found.or(ok("%s", strings.Join(sums, "; ")))
}
