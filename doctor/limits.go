package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/probe"
	"github.com/docker-harness/docker-harness/limits"
)

// recommendedMinimum returns the lowest limits under which an agent can usually compile code and run tests.
func recommendedMinimum() limits.Caps {
	return limits.Caps{limits.CPUs: units.NanoPerCPU / 2, limits.Memory: 1 << 30}
}

func (c *checker) checkLimits(context.Context) Result {
	report, err := c.limitsReport()
	if err != nil {
		return couldNotCheck(err)
	}
	const fixCgroups = "enable cgroup v2 on the engine's host, and delegate its controllers to a rootless engine's user"
	if err := report.CheckEnforced(report.Caps); err != nil {
		return warn("%v", err).fix(fixCgroups)
	}
	if len(report.Caps) == 0 && slices.Contains(report.Unenforced, limits.Memory) {
		return warn("the engine cannot enforce a memory limit, so one agent can use up the whole machine").fix(fixCgroups)
	}
	if len(report.Caps) == 0 {
		return info("no limits are set, so one agent can use up the whole machine").
			fix("docker harness limits set --default --cpus 2 --memory 4g")
	}
	var found warnings
	var over []string
	for _, s := range report.Sandboxes {
		if s.Running && len(s.Over) > 0 {
			over = append(over, s.Name)
		}
	}
	if len(over) > 0 {
		found.fixable = true
		found.add("docker harness limits apply", "%s with no limits or with higher ones than the project's (%s): %s",
			text.Count(len(over), "sandbox"), report.Caps, text.ShortList(over))
	}
	for _, r := range limits.Resources() {
		limit, minimum := report.Caps[r], recommendedMinimum()[r]
		if limit > 0 && limit < minimum {
			found.add(fmt.Sprintf("docker harness limits set --default --%s %s", r, r.Format(minimum)),
				"the %s limit of %s is under %s, which most agents need", r, r.Format(limit), r.Format(minimum))
		}
	}
	enforcement := c.checkEnforcement(report.Caps, &found)
	if report.Caps[limits.Disk] > 0 {
		enforcement += `; the disk limit is not tested here, and "limits ls" says what enforces it`
	}
	return found.warningOr(ok("%s; %s", report.Caps, strings.Join(append(report.Notes, enforcement), "; ")))
}

// checkEnforcement adds a warning for each limit that the engine does not really enforce.
// It returns the text to show if there are no warnings.
func (c *checker) checkEnforcement(caps limits.Caps, found *warnings) string {
	if survey, _ := c.survey(); engine.HasOwnKernel(survey.Host.DefaultRuntime) {
		return "their enforcement was not tested: the runtime " + survey.Host.DefaultRuntime + " does not show it inside a container"
	}
	reading, err := c.probe()
	if errors.Is(err, errNoProbe) || errors.Is(err, probe.ErrNoImage) {
		return "their enforcement was not tested: " + err.Error()
	}
	if err != nil {
		found.add("try the same limits with docker run, and look at the engine's log",
			"a container with these limits did not run: %s", text.ErrorOnOneLine(err))
		return ""
	}
	const fix = "enable that cgroup controller on the engine's host; " +
		"a rootless engine needs cgroup v2, with the controller delegated"
	for _, r := range limits.Resources() {
		want, got := caps[r], reading.Enforced[r]
		// One percent more is accepted, because the kernel rounds memory to pages and CPU time to microseconds.
		if r != limits.Disk && want > 0 && (got == 0 || got > want+want/100) {
			found.add(fix, "the engine does not enforce the %s limit of %s: inside a container it is %s",
				r, r.Format(want), r.Format(got))
		}
	}
	if caps[limits.Memory] > 0 && reading.Swaps {
		return "each is enforced inside a test container, but the kernel does not limit swap"
	}
	return "each is enforced inside a test container"
}

// checkCapacity compares the engine's CPUs and memory with the sum of the limits, both as planned and as running.
func (c *checker) checkCapacity(context.Context) Result {
	report, err := c.limitsReport()
	if err != nil {
		return couldNotCheck(err)
	}
	var found warnings
	var sums []string
	for _, r := range []limits.Resource{limits.CPUs, limits.Memory} {
		total := report.Engine[r]
		compare := func(sum int64, explanation, fix string) {
			described := fmt.Sprintf("%s: %s %s", r, explanation, r.Format(sum))
			if sum > total {
				found.add(fix, "%s, more than the engine's %s", described, r.Format(total))
			} else if sum > 0 {
				sums = append(sums, fmt.Sprintf("%s of the engine's %s", described, r.Format(total)))
			}
		}
		compare(int64(c.Parallel)*report.Caps[r], fmt.Sprintf("%d in parallel × %s =", c.Parallel, r.Format(report.Caps[r])),
			"lower sandboxes.parallel or the limits, or give the engine more")
		running, _ := report.Committed(r)
		compare(running, "the limits of the running sandboxes add up to",
			"stop some sandboxes, or start them with docker harness run --wait")
	}
	if len(sums) == 0 {
		return found.warningOr(info(
			"there is nothing to compare without limits and sandboxes.parallel; the engine has %s", report.Engine))
	}
	return found.warningOr(ok("%s", strings.Join(sums, "; ")))
}
