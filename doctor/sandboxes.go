package doctor

import (
	"context"
	"fmt"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

func (e *exam) checkLeftOvers(ctx context.Context) Result {
	survey, err := e.survey()
	if err != nil {
		return unreadable(err)
	}
	rules, err := e.rules(ctx)
	if err != nil {
		return unreadable(err)
	}
	var leftOver, doubtful []string
	running := 0
	for _, s := range survey.Sandboxes {
		switch judgement := sandbox.Judge(s.Facts(), rules, survey.Host.Now()); {
		case judgement.Verdict == sandbox.LeftOver:
			leftOver = append(leftOver, s.Name)
			if s.Running() {
				running++
			}
		case judgement.Verdict == sandbox.Kept && (s.Unreadable != nil || s.ImageGone):
			doubtful = append(doubtful, s.Name)
		}
	}
	switch {
	case len(leftOver) > 0:
		detail := fmt.Sprintf("%s left over: %s", text.Count(len(leftOver), "sandbox"), text.Some(leftOver))
		if running > 0 {
			detail += fmt.Sprintf(" (%d still running)", running)
		}
		return warn("%s", detail).fix("docker harness prune")
	case len(doubtful) > 0:
		return warn("%s kept for want of facts: %s", text.Count(len(doubtful), "sandbox"), text.Some(doubtful)).
			fix("see why with: docker harness sandboxes ls --filter verdict=kept")
	}
	return ok("none among %s", text.Count(len(survey.Sandboxes), "sandbox"))
}

func (e *exam) checkMemoryKills(ctx context.Context) Result {
	survey, err := e.survey()
	if err != nil {
		return unreadable(err)
	}
	killed := usage.MemoryKills(ctx, e.api, survey.Host, e.Policy.Project.Name, survey.Sandboxes)
	var victims []string
	for _, s := range survey.Sandboxes {
		if killed[s.ID] {
			victims = append(victims, fmt.Sprintf("%s (%s, cap %s)", s.Name, s.State, limits.Memory.Format(s.Details.HostConfig.Memory)))
		}
	}
	if len(victims) > 0 {
		return warn("something was killed for memory in %s", text.Some(victims)).
			fix("raise the cap with: docker harness limits set --memory SIZE (SANDBOX or --default)")
	}
	return ok("nothing was killed for memory")
}

func (e *exam) checkLogs(context.Context) Result {
	running, err := e.running()
	if err != nil {
		return unreadable(err)
	}
	var growing []string
	for _, s := range running {
		if logs := s.Details.HostConfig.LogConfig; logs.Type == "json-file" && (logs.Config["max-size"] == "" || logs.Config["max-size"] == "-1") {
			growing = append(growing, s.Name)
		}
	}
	if len(growing) > 0 {
		return warn("logs grow without rotation in %s: %s", text.Count(len(growing), "sandbox"), text.Some(growing)).
			fix("start sandboxes with docker harness run or --log-opt max-size=10m, or set log-opts in the engine's daemon.json")
	}
	return ok("no running sandbox has a log that grows without rotation")
}
