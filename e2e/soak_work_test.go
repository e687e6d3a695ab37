//go:build throwaway

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// These situations are about an agent's work, which has to outlast its sandbox.

// workScript commits one file and leaves another untracked. Both have the sandbox's name in their content.
func workScript(e *ledgerEntry) string {
	return fmt.Sprintf("%scommit %s.committed; echo %[2]s.untracked >untracked; echo written; ", commitFunction, e.name)
}

// promiseWork records that a sandbox has done the work of workScript.
func (c *scene) promiseWork(e *ledgerEntry) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.work = append(c.work, e.name)
	c.counts["sandboxes with work"]++
}

// killARunAsItSaves kills most runs after their command has ended, at some step of the saving or the removal.
// Nothing removes the sandbox at the end of the scene, so the prunes have to.
func (c *scene) killARunAsItSaves() {
	e := c.newEntry(c.projects[0])
	c.done.Add(1)
	run := e.project.background("run", "--clone", "--image", gitImage, "--network", "none", "--name", e.name, "sh", "-ec", workScript(e))
	defer run.kill()
	if c.awaitOutput(run, "written") {
		c.promiseWork(e)
		time.Sleep(time.Duration(c.random.IntN(2500)) * time.Millisecond)
	}
}

// startWithOwnRepository starts a sandbox that makes a repository, in its writable layer or in an anonymous volume.
func (c *scene) startWithOwnRepository(e *ledgerEntry, flags ...string) bool {
	if c.oneChanceIn(2) {
		flags = append(flags, "-v", "/tmp")
	}
	args := slices.Concat([]string{"run", "-d", "--name", e.name, "--network", "none", "--label", "harness.project=" + e.project.name}, flags,
		[]string{gitImage, "sh", "-ec", "git init -q /tmp/own; cd /tmp/own; " + workScript(e) + idleScript})
	written := func() bool { return strings.Contains(e.project.try("docker", "logs", e.name).stdout, "written") }
	if !c.must(e, e.project.try("docker", args...)) || !c.await(e.name+" had written", written) {
		return false
	}
	c.promiseWork(e)
	return true
}

// abandonWork leaves a running sandbox to the prunes.
func (c *scene) abandonWork() {
	if e := c.newEntry(c.projects[0]); c.startWithOwnRepository(e) {
		c.note(e, e.project.try(plugin, "sandboxes", "release", e.name))
	}
}

func (c *scene) killAForcedRemoval() {
	if e := c.newEntry(c.projects[0]); c.startWithOwnRepository(e) {
		c.done.Add(1)
		removal := e.project.background("sandboxes", "rm", "-f", e.name)
		time.Sleep(time.Duration(c.random.IntN(2500)) * time.Millisecond)
		removal.kill()
		c.note(e, e.project.try(plugin, "sandboxes", "release", e.name))
	}
}

// lostWork lists the files that are neither on a branch nor in saved work. It is for when every sandbox is gone.
func (s *soak) lostWork() (lost []string) {
	p := s.projects[0]
	// The prunes from elsewhere have a state directory of their own.
	users := []*project{p.project, p.with("XDG_STATE_HOME=" + filepath.Join(p.home, "state-elsewhere"))}
	for _, user := range users {
		if saved := user.must("work", "ls", "-q").lines(); len(saved) > 0 {
			user.must(append([]string{"work", "fetch"}, saved...)...)
		}
	}
	changes := p.try("git", "log", "-p", "--branches=harness/*").exits(0).stdout
	for _, name := range s.work {
		for _, content := range []string{name + ".committed", name + ".untracked"} {
			if !strings.Contains(changes, "\n+"+content+"\n") {
				lost = append(lost, content+", after: "+users[0].harness("history", name).stdout+users[1].harness("history", name).stdout)
			}
		}
	}
	return lost
}
