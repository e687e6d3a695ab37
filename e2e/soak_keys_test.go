//go:build throwaway

package e2e

import (
	"strings"
	"time"
)

// These situations are about a proxy that several sandboxes get their key from, while others come, go and are killed.

func (s *soak) addKeyedProject() {
	p := s.engine.project().with("ANTHROPIC_API_KEY=" + realKey)
	p.makeAuthority()
	s.engine.serveMockAddresses(p.with(mockFolderVariable+"="+p.dir), "providers")
	p.withNetwork(debian, "allow: [api.anthropic.com]", "keys: [ANTHROPIC_API_KEY]", "proxy-image: '"+debian+"'")
	s.keyed = &soakProject{project: p, network: "an allowlist"}
	s.privateProjects = append(s.privateProjects, s.keyed)
}

func (c *scene) useAKeyAmongPrunes() {
	e := c.entry(c.keyed)
	if !c.must(e, e.project.try(plugin, "run", "-d", "--name", e.name, "sh", "-c", idleScript)) {
		return
	}
	c.expectRunning(e)
	// Whoever prunes need not have the key.
	c.pruneFrom(e.project.elsewhere().with("ANTHROPIC_API_KEY="), e, "--min-age", "0")
	r := e.project.shIn(e.name, "env; send https://api.anthropic.com/")
	if c.note(e, r); c.undisturbed() && (!strings.Contains(r.stdout, "got real-key") || strings.Contains(r.stdout, realKey)) {
		c.recordViolation("%s cannot use its key, or can read it (%s) after: %s", e.name, r.stderr, strings.Join(e.past, ", "))
	}
}

// killARunWithAKey leaves a network, a key or a proxy at some stage, which the prunes have to take.
func (c *scene) killARunWithAKey() {
	c.done.Add(1)
	run := c.keyed.background("run", "sleep", "1")
	time.Sleep(time.Duration(c.random.IntN(4000)) * time.Millisecond)
	run.kill()
}
