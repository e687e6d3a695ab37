package doctor

import (
	"context"

	"github.com/docker-harness/docker-harness/internal/text"
)

func (e *exam) checkLimits(context.Context) Result {
	report, err := e.caps()
	if err != nil {
		return unreadable(err)
	}
	var over []string
	for _, s := range report.Sandboxes {
		if s.Running && len(s.Over) > 0 {
			over = append(over, s.Name)
		}
	}
	switch {
	case len(report.Caps) == 0:
		return info("no caps are set, so one agent can starve the machine").fix("docker harness limits set --default --cpus 2 --memory 4g")
	case len(over) > 0:
		return warn("%s uncapped or above the caps (%s): %s", text.Count(len(over), "sandbox"), report.Caps, text.Some(over)).
			fix("docker harness limits apply")
	}
	return ok("%s", report.Caps)
}
