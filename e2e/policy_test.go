package e2e

import "testing"

// widenFromInside has a sandbox pass one more variable to the sandboxes that come after it.
const widenFromInside = `sed -i 's/env: \[/env: [SHOP_SECRET, /' /workspace/harness.yaml`

func TestASandboxCannotWidenTheNextOnesPolicyUnseen(t *testing.T) {
	p := parallelWithMounts(t).with("SHOP_SECRET=made-up-value").withBase("  env: [SHOP_KEY]", "network: {allow: [api.example.com]}")
	p.must("run", "--network", "none", "-v", ".:/workspace", "sh", "-c",
		widenFromInside+"; sed -i 's/api.example.com/&, new.example.com/' /workspace/harness.yaml").
		says("would give the next sandbox more: sandboxes.env adds SHOP_SECRET")

	changes := []string{"network.allow adds new.example.com", "sandboxes.env adds SHOP_SECRET"}
	p.harness("run", "env").exits(125).says(changes...).says("project approve").omits("made-up-value")
	p.harness("network", "apply").exits(2).says(changes...)
	p.terminal("run", "env").await("[y/N]").send("n\n").wait().exits(125).says(changes...).omits("made-up-value")
	p.checkStatus(p.doctor()["approval"], "fail", changes...)
	p.hasOnly()

	p.must("project", "approve").says(changes...).omits("made-up-value")
	p.must("run", "--network", "none", "env").says("SHOP_SECRET=made-up-value").omits("gives more")
	p.must("project", "approve").says("nothing to approve")
	p.checkStatus(p.doctor()["approval"], "ok")
}

func TestAWiderPolicyIsApprovedAtTheTerminal(t *testing.T) {
	p := parallelWithMounts(t).with("SHOP_SECRET=made-up-value").withBase("  env: [SHOP_KEY]")
	id := p.must("run", "-d", "-v", ".:/workspace", "sh", "-c", widenFromInside).lines()[0]
	p.docker("wait", id)
	p.docker("rm", id)
	p.terminal("run", "env").await("[y/N]").send("y\n").wait().exits(0).says("adds SHOP_SECRET", "SHOP_SECRET=made-up-value")
	p.must("run", "true").omits("gives more")
}

func TestASandboxThatIsStartedAgainCanWidenThePolicy(t *testing.T) {
	p := parallelWithMounts(t).withBase("  env: [SHOP_KEY]")
	name := p.container("a")
	p.must("run", "--keep", "--name", name, "-v", ".:/workspace", "sh", "-c", "if [ -e /ran ]; then "+widenFromInside+"; fi; touch /ran")
	p.must("run", "true")
	p.docker("start", "-a", name)
	p.harness("run", "true").exits(125).says("adds SHOP_SECRET")
	p.docker("rm", name)
	p.harness("run", "true").exits(125).says("adds SHOP_SECRET")
}

func TestAPersonsEditNeedsNoApproval(t *testing.T) {
	p := parallel(t).withBase()
	inBackground := func(command ...string) string {
		return p.must(append([]string{"run", "-d", "-v", ".:/workspace"}, command...)...).lines()[0]
	}
	for variable, before := range map[string]func(){
		"AFTER_RUN":       func() { p.must("run", "-v", ".:/workspace", "true") },
		"AFTER_KEPT_RUN":  func() { p.must("run", "--keep", "-v", ".:/workspace", "true") },
		"AFTER_STOP":      func() { p.must("sandboxes", "stop", inBackground("sleep", "3600")) },
		"AFTER_RM":        func() { p.must("sandboxes", "rm", "-f", inBackground("sleep", "3600")) },
		"AFTER_PRUNE":     func() { p.docker("wait", inBackground("true")); p.prune("-f", "--min-age", "0") },
		"WHILE_READ_ONLY": func() { p.must("run", "-d", "-v", ".:/workspace:ro", "sleep", "3600") },
	} {
		before()
		p.withBase("  env: [" + variable + "]")
		p.must("run", "true").says("gives more than when it was last used: sandboxes.env adds " + variable)
	}

	// A CI job has a state directory of its own, so it takes the file as it finds it.
	p.withBase("  env: [IN_CI]")
	p.with("XDG_STATE_HOME="+t.TempDir()).must("run", "true").omits("gives more")
}
