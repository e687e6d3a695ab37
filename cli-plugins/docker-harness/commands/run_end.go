package commands

import (
	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
)

// printEnding says why a sandbox's command failed, if that is known, and whether the sandbox was kept.
func (a *app) printEnding(ending harness.Ending) {
	s := ending.Sandbox
	if s.OOMKilled {
		a.notef("A process in %s was killed because it ran out of memory. Its memory limit: %s.",
			s.Name, limits.Memory.Format(s.Limits.MemoryBytes))
	}
	if ending.MissingProgram != "" {
		a.notef("%s has no program %q. Install it in the Dockerfile, or choose another image with --image.",
			s.Image, ending.MissingProgram)
	}
	if len(ending.Refusals) > 0 {
		a.notef("These requests were refused:")
		a.warn(a.printRefusals(a.Err(), output.Options{}, ending.Refusals, "under network.allow in harness.yaml"))
	}
	for _, w := range ending.Work {
		// The reason for keeping the sandbox has the problem.
		if w.Problem == "" || !ending.WorkAtRisk {
			a.printWork(w)
			a.printNextSteps(w)
		}
	}
	if ending.NoWork {
		a.notef("%s left no work, so no branch was made.", s.Name)
	}
	switch {
	case ending.WorkAtRisk:
		a.notef("Kept %s: %s.", s.Name, ending.Reason)
	case !ending.Removed:
		a.printKept(s.Name, ending.Reason)
	}
}

func (a *app) printKept(name, reason string) {
	a.notef("Kept %s (%s).", name, reason)
	a.notef("  To inspect it: docker harness shell %s", name)
	a.notef("  To remove it:  docker harness sandboxes rm -f %s", name)
}
