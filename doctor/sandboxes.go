package doctor

import (
	"context"
	"fmt"

	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/text"
)

func (e *exam) checkLeftOvers(context.Context) Result {
	survey, err := e.survey()
	if err != nil {
		return unreadable(err)
	}
	p := e.Policy
	policy := sandbox.Policy{Project: p.Project.Name, Protect: p.Protect, MinAge: p.MinAge, KeepFailed: p.KeepFailed}
	var leftOver, doubtful []string
	running := 0
	for _, s := range survey.Sandboxes {
		switch judgement := sandbox.Judge(s, policy, survey.Host.Now()); {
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
