//go:build throwaway

package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// A situation is a few operations in a fixed order, which chance would hardly ever put together.
type situation struct {
	name string
	play func(*scene)
}

// families are the situations by their subject. HARNESS_SOAK_FAMILY chooses one family.
var families = map[string][]situation{
	"rules": {
		{"a prune from elsewhere", (*scene).pruneFromElsewhere},
		{"a prune from an older commit", (*scene).pruneFromAnOlderCommit},
		{"the file is emptied under watch", (*scene).emptyTheFileUnderWatch},
		{"an edit withdraws a rule", (*scene).withdrawARule},
	},
	"identity": {
		{"a project with the same name", (*scene).meetANamesake},
		{"a second project in the repository", (*scene).meetASecondProjectInTheRepository},
		{"other checkouts of the project", (*scene).workInOtherCheckouts},
		{"a project is renamed", (*scene).renameAProject},
	},
	"endings": {
		{"an attached run is stopped", (*scene).stopAnAttachedRun},
		{"an attached run is cut short", (*scene).cutARunShort},
		{"an attached run gets Ctrl-C", (*scene).interruptARun},
		{"an attached run has a lease", (*scene).leaseAnAttachedRun},
	},
	"comeback": {
		{"an orphan is started again", (*scene).startAnOrphanAgain},
		{"an orphan is at work", (*scene).workInAnOrphan},
		{"a shell loses its terminal", (*scene).closeAShellsTerminal},
	},
	"owners": {
		{"a prune cannot see the owner", (*scene).pruneFromAnotherNamespace},
	},
	"work": {
		{"a run is killed as it saves", (*scene).killARunAsItSaves},
		{"work is left to the prunes", (*scene).abandonWork},
		{"a forced removal is killed", (*scene).killAForcedRemoval},
	},
	"services": {
		{"a sandbox with services is kept and started again", (*scene).comeBackToServices},
		{"a run with services is killed", (*scene).killARunWithServices},
		{"docker removes a sandbox with services", (*scene).removeAServedSandboxWithDocker},
		{"a removal with services is killed", (*scene).killARemovalWithServices},
	},
	"keys": {
		{"a key outlasts the prunes", (*scene).useAKeyAmongPrunes},
		{"a run with a key is killed", (*scene).killARunWithAKey},
	},
	"budgets": {
		{"a budget cannot be met", (*scene).pruneForAnImpossibleBudget},
		{"a run is below its floor", (*scene).runBelowTheFloor},
	},
	"keep": {
		{"a keep during a long stop", (*scene).keepDuringALongStop},
		{"a keep after a killed prune", (*scene).keepAfterAKilledPrune},
		{"a keep beside a waiting renew", (*scene).keepBesideARenew},
		{"a keep as a run ends", (*scene).keepAsARunEnds},
		{"a shell as a kept run ends", (*scene).shellAsAKeptRunEnds},
		{"a build while a run waits", (*scene).buildWhileARunWaits},
	},
}

// chooseSituations makes every chosen situation due, so that even a short soak plays each of them once.
func (s *soak) chooseSituations() {
	names := slices.Sorted(maps.Keys(families))
	s.situationOdds = 60
	if family := os.Getenv("HARNESS_SOAK_FAMILY"); family != "" {
		assert.Assert(s.t, is.Contains(names, family), "HARNESS_SOAK_FAMILY")
		names, s.situationOdds = []string{family}, 5
	}
	for _, name := range names {
		s.situations = append(s.situations, families[name]...)
	}
	s.due = slices.Clone(s.situations)
	if slices.Contains(names, "comeback") {
		s.startRestartingOrphan()
	}
	if slices.Contains(names, "services") {
		s.addServedProjects()
	}
	if slices.Contains(names, "keys") {
		s.addKeyedProject()
	}
}

// nextSituation returns the situation that the worker is to play in place of a random operation, if there is one.
func (w *worker) nextSituation() (next situation, found bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	switch {
	case len(w.due) > 0 && w.oneChanceIn(2):
		next, w.due = w.due[0], w.due[1:]
		return next, true
	case len(w.situations) > 0 && w.oneChanceIn(w.situationOdds):
		return w.situations[w.random.IntN(len(w.situations))], true
	}
	return next, false
}

// scene is one playing of a situation.
type scene struct {
	*worker

	title string
	// begunIn is the epoch in which it began. After a crash, its commands no longer promise anything.
	begunIn int64
	// own are the entries that are audited and removed when it ends.
	own []*ledgerEntry
}

// play plays a situation, and plays it again if the engine has crashed meanwhile.
func (w *worker) play(next situation) {
	for {
		c := &scene{worker: w, title: next.name, begunIn: w.awaitEngine()}
		next.play(c)
		for _, e := range c.own {
			if w.audit(e) {
				w.remove(e)
			}
			w.stopNeeding(e)
		}
		if c.undisturbed() {
			w.count(next.name)
			return
		}
	}
}

func (c *scene) undisturbed() bool { return c.epoch.Load() == c.begunIn }

// entry returns a new entry, for a sandbox that lasts until the scene ends.
func (c *scene) entry(p *soakProject) *ledgerEntry {
	e := c.newEntry(p)
	e.past = []string{c.title}
	c.own = append(c.own, e)
	return e
}

// handOver lets a sandbox outlast the scene, so that it meets the worker's random operations and more of the prunes.
func (c *scene) handOver(e *ledgerEntry) {
	c.audit(e)
	c.own = slices.DeleteFunc(c.own, func(own *ledgerEntry) bool { return own == e })
	c.entries = append(c.entries, e)
}

// note counts a command that has ended as an operation, and reports whether the scene can go on after it.
func (c *scene) note(e *ledgerEntry, r result) bool {
	c.done.Add(1)
	e.past = append(e.past, fmt.Sprint(time.Now().Format("15:04:05.000 "), r.command, " ", r.code == 0))
	return r.code == 0 && c.undisturbed()
}

// must is note for a command that has no reason to fail. If it did so in silence, the scene would test nothing.
func (c *scene) must(e *ledgerEntry, r result) bool {
	succeeded := c.note(e, r)
	if !succeeded && c.undisturbed() {
		c.recordViolation("%s could not be played: %s: %s", c.title, r.command, r.stderr)
	}
	return succeeded
}

// await waits for something to happen, and reports whether the scene can go on.
func (c *scene) await(what string, happened func() bool) bool {
	for began := time.Now(); c.undisturbed() && !happened(); time.Sleep(250 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			c.recordViolation("%s: waited in vain until %s", c.title, what)
			return false
		}
	}
	return c.undisturbed()
}

// awaitOutput waits until a process has printed a phrase.
func (c *scene) awaitOutput(proc *process, phrase string) bool {
	return c.await(fmt.Sprintf("%s printed %q", proc.cmd, phrase), func() bool { return strings.Contains(proc.output(), phrase) })
}

// makeSandbox makes a sandbox with plain docker. The verb is "create" or "run -d".
func (c *scene) makeSandbox(e *ledgerEntry, verb, script string, flags ...string) bool {
	common := []string{"--name", e.name, "--network", "none", "--label", "harness.project=" + e.project.name}
	return c.must(e, e.project.try("docker", slices.Concat(strings.Fields(verb), common, flags, []string{base, "sh", "-c", script})...))
}

// ownedBy returns docker's flags for a sandbox of an owner, or nil if the scene cannot go on.
func (c *scene) ownedBy(e *ledgerEntry, owner *process) []string {
	var flags []string
	if r := e.project.try(plugin, "labels", "--owner", owner.pid()); c.must(e, r) {
		for _, label := range r.lines() {
			flags = append(flags, "--label", label)
		}
	}
	return flags
}

// startOrphan starts a sandbox whose owner is dead.
func (c *scene) startOrphan(e *ledgerEntry, script string, flags ...string) bool {
	owner := e.project.owner()
	labels := c.ownedBy(e, owner)
	owner.kill()
	return labels != nil && c.makeSandbox(e, "run -d", script, append(labels, flags...)...)
}

// pruneFrom prunes at once, so that a scene does not depend on when the next of the regular prunes comes.
func (c *scene) pruneFrom(there *project, e *ledgerEntry, flags ...string) bool {
	r := there.try(plugin, append([]string{"prune", "-f"}, flags...)...)
	if e.project == c.privateProject {
		return c.must(e, r)
	}
	// In a shared project, a prune may fail on something that another worker changes meanwhile.
	if r.code != 0 {
		c.recordFailure(c.begunIn, c.title, r.stderr)
	}
	return c.note(e, r)
}

// pruneTakes checks that one prune removes a sandbox that nothing needs.
func (c *scene) pruneTakes(there *project, e *ledgerEntry, flags ...string) {
	if c.pruneFrom(there, e, append(flags, "--min-age", "0")...) && c.audit(e) && c.undisturbed() {
		c.recordViolation("%s is still there after: %s", e.name, strings.Join(e.past, ", "))
	}
}

// pruneALeftOver prunes from a directory. That a new left-over sandbox goes shows that the prune had the project in view.
func (c *scene) pruneALeftOver(p *soakProject, there *project) {
	if e := c.entry(p); c.makeSandbox(e, "create", "true") {
		c.pruneTakes(there, e)
	}
}

// newPrivateProject returns a git repository whose latest commit adds its rules. No regular prune runs in it.
func (s *soak) newPrivateProject() *soakProject {
	p := &soakProject{project: s.engine.project().withBase().newRepository()}
	p.withBase(protectArchitect, keepFailed).commit(0)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.privateProjects = append(s.privateProjects, p)
	return p
}

// private returns the project that only this worker uses. It is for a sandbox that a prune at the wrong moment, or with
// a min-age of 0, would be right to remove.
func (w *worker) private() *soakProject {
	if w.privateProject == nil {
		w.privateProject = w.newPrivateProject()
	}
	return w.privateProject
}
