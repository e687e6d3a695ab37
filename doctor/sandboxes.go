package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

func (c *checker) checkLeftOvers(ctx context.Context) Result {
	survey, err := c.survey()
	if err != nil {
		return couldNotCheck(err)
	}
	rules, err := c.rules(ctx)
	if err != nil {
		return couldNotCheck(err)
	}
	var leftOver, unreadable []string
	running := 0
	for _, s := range survey.Sandboxes {
		judgement := sandbox.Judge(s.Facts(), rules, survey.Host.Now())
		switch {
		case judgement.Verdict == sandbox.LeftOver:
			leftOver = append(leftOver, s.Name)
			if s.Running() {
				running++
			}
		case judgement.Verdict == sandbox.Kept && (s.Unreadable != nil || s.ImageGone):
			unreadable = append(unreadable, s.Name)
		}
	}
	switch {
	case len(leftOver) > 0:
		detail := fmt.Sprintf("%s left over: %s", text.Count(len(leftOver), "sandbox"), text.ShortList(leftOver))
		if running > 0 {
			detail += fmt.Sprintf(" (%d still running)", running)
		}
		return warn("%s", detail).fix("docker harness prune").fixable()
	case len(unreadable) > 0:
		return warn("%s kept because some information cannot be read: %s",
			text.Count(len(unreadable), "sandbox"), text.ShortList(unreadable)).
			fix("see why with: docker harness sandboxes ls --filter verdict=kept")
	}
	return ok("none among %s", text.Count(len(survey.Sandboxes), "sandbox"))
}

func (c *checker) checkMemoryKills(ctx context.Context) Result {
	survey, err := c.survey()
	if err != nil {
		return couldNotCheck(err)
	}
	if err := survey.Host.CheckMeasures(); err != nil {
		return skip("%v", err)
	}
	killed := usage.MemoryKills(ctx, c.api, survey.Host, c.Policy.Project.Name, survey.Sandboxes)
	var affected []string
	for _, s := range survey.Sandboxes {
		if killed[s.ID] {
			limit := limits.Memory.Format(s.Details.HostConfig.Memory)
			affected = append(affected, fmt.Sprintf("%s (%s, limit %s)", s.Name, s.State, limit))
		}
	}
	if len(affected) > 0 {
		return warn("a process was killed for lack of memory in %s", text.ShortList(affected)).
			fix("raise the limit with: docker harness limits set --memory SIZE (SANDBOX or --default)")
	}
	return ok("no process was killed for lack of memory")
}

func (c *checker) checkProcessLimits(ctx context.Context) Result {
	running, err := c.runningSandboxes()
	if err != nil {
		return couldNotCheck(err)
	}
	limited := slices.DeleteFunc(running, func(s containers.Sandbox) bool { return s.Limits.PIDs == 0 })
	type sample struct {
		count int64
		err   error
	}
	samples := engine.Map(c.api, limited, func(s containers.Sandbox) sample {
		stats, err := engine.StatsOfListed(ctx, c.api, s.ID)
		return sample{int64(stats.PidsStats.Current), err}
	})
	var affected []string
	for i, s := range limited {
		if err = cmp.Or(err, samples[i].err); s.Limits.ProcessesExhausted(samples[i].count) {
			affected = append(affected, fmt.Sprintf("%s (%d of %d)", s.Name, samples[i].count, s.Limits.PIDs))
		}
	}
	switch {
	case len(affected) > 0:
		return warn("at the process limit, so that no more processes can start: %s", text.ShortList(affected)).
			fix("see what runs with: docker harness top SANDBOX; raise the limit with: docker harness limits set --pids N SANDBOX")
	case err != nil:
		return couldNotCheck(err)
	}
	return ok("no sandbox is at its process limit")
}

func (c *checker) checkLogs(context.Context) Result {
	running, err := c.runningSandboxes()
	if err != nil {
		return couldNotCheck(err)
	}
	var growing []string
	for _, s := range running {
		logs := s.Details.HostConfig.LogConfig
		maxSize := logs.Config["max-size"]
		if logs.Type == "json-file" && (maxSize == "" || maxSize == "-1") {
			growing = append(growing, s.Name)
		}
	}
	if len(growing) > 0 {
		return warn("logs grow without rotation in %s: %s", text.Count(len(growing), "sandbox"), text.ShortList(growing)).
			fix("start sandboxes with docker harness run or --log-opt max-size=10m, " +
				"or set log-opts in the engine's daemon.json")
	}
	return ok("no running sandbox has a log that grows without rotation")
}
