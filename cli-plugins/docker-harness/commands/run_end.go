package commands

import (
	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/sandbox"
)

// printEnding says why a sandbox's command failed, if that is known, and whether the sandbox was kept.
func (a *app) printEnding(ending harness.Ending) {
	s := ending.Sandbox
	a.printCause(s)
	if ending.CouldNotFork {
		a.notef("%s could not start a process, most likely because of its process limit of %d. Raise that with --pids, or with limits.pids in harness.yaml.",
			s.Name, s.Limits.PIDs)
	}
	if ending.MissingProgram != "" {
		a.notef("%s has no program %q. Install it in the Dockerfile, or choose another image with --image.",
			s.Image, ending.MissingProgram)
	}
	if len(ending.Refusals) > 0 {
		a.notef("These requests were refused, or failed:")
		a.warn(a.printRefusals(a.Err(), output.Options{}, ending.Refusals, adviseOnAllowlist(nil)))
	}
	for _, w := range ending.Work {
		// The reason for keeping the sandbox has the problem.
		if w.Problem == "" || !ending.WorkAtRisk {
			a.printWork(w)
			a.printNextSteps(w)
		}
	}
	if ending.NoWork && s.LostFiles() != "" {
		a.notef("%s left no work in its checkout, so no branch was made.", s.Name)
	} else if ending.NoWork {
		a.notef("%s left no work, so no branch was made.", s.Name)
	}
	switch {
	case ending.WorkAtRisk:
		a.notef("Kept %s: %s.", s.Name, ending.Reason)
	case !ending.Removed:
		a.printKept(s.Name, ending.Reason)
	}
}

// printCause says what ended a sandbox's command, if that was not the command itself.
func (a *app) printCause(s sandbox.Sandbox) {
	if s.OOMKilled {
		a.notef("A process in %s was killed because it ran out of memory. Its memory limit: %s.",
			s.Name, limits.Memory.Format(s.Limits.MemoryBytes))
	}
	if s.TimedOut {
		a.notef("%s %s, and was stopped.", s.Name, s.HowItEnded())
	}
	if s.OverDiskLimit {
		a.notef("%s went over its disk limit of %s, and was stopped. %s",
			s.Name, limits.Disk.Format(s.Limits.DiskBytes), s.DiskLimitAdvice())
	}
	if s.SetupFailed {
		a.notef("The setup of %s failed, so its command did not run.", s.Name)
	}
}

func (a *app) printDetached(name string) {
	a.notef("Detached from %s, which is still running. To attach again, run: docker harness attach %[1]s", name)
}

func (a *app) printKept(name, reason string) {
	a.notef("Kept %s (%s).", name, reason)
	a.notef("  To inspect it: docker harness shell %s", name)
	a.notef("  To remove it:  docker harness sandboxes rm -f %s", name)
}
