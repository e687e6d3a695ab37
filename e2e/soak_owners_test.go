//go:build throwaway

package e2e

// This situation is about an owner that is alive, although the prune cannot tell.

func (c *scene) pruneFromAnotherNamespace() {
	p := c.private()
	e, owner := c.entry(p), p.owner()
	if labels := c.ownedBy(e, owner); labels == nil || !c.makeSandbox(e, "create", "true", labels...) {
		owner.kill()
		return
	}
	e.owner = owner
	// Nobody here can check that this prune has ended, so a claim that it left in a crash would outlast a short soak.
	c.noCrash.RLock()
	r := p.inAnotherPIDNamespace(plugin, "prune", "-f", "--min-age", "0", "--include-kept")
	c.noCrash.RUnlock()
	c.must(e, r)
}
