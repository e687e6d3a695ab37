package e2e

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestPresetsAreListed(t *testing.T) {
	type preset struct {
		Name  string
		Hosts []string
	}
	p := parallel(t)
	listed := byKey(rows[preset](p.must("network", "presets", "--format", "json")), func(p preset) string { return p.Name })
	assert.Check(t, is.Contains(listed["github"].Hosts, "api.github.com"))
	p.try("docker", "__complete", "harness", "network", "allow", "pypi", "").says("github\n", "npm\n").omits("pypi")
	p.write("harness.yaml", "network: {presets: [npm]}")
	p.harness("config").exits(2).says("docker harness network allow npm")
}

func TestAllowingAHostApprovesNothingElse(t *testing.T) {
	p := parallelWithMounts(t).withBase("  env: [SHOP_KEY]", "network:", "  allow:", "    - a.example.com # ours")
	id := p.must("run", "-d", "--network", "none", "-v", ".:/workspace", "sleep", "3600").lines()[0]
	p.must("network", "allow", "b.example.com", "pypi")
	assert.Check(t, is.Contains(p.read("harness.yaml"), "  presets: [pypi]\n  allow:\n    - a.example.com # ours\n    - b.example.com\n"))
	p.must("run", "--network", "none", "true").omits("gives more")

	p.docker("exec", id, "sh", "-c", widenFromInside)
	p.harness("network", "allow", "c.example.com").exits(2).says("adds SHOP_SECRET")
	p.harness("run", "true").exits(125).says("adds SHOP_SECRET").omits("c.example.com")
	p.terminal("network", "allow", "c.example.com").await("[y/N]").send("y\n").wait().exits(0).says("Added c.example.com")
}

func TestHostsThatAreAllowedAtOnceAreAllKept(t *testing.T) {
	p := parallel(t).withBase()
	var commands []*process
	for i := range 5 {
		commands = append(commands, p.background("network", "allow", fmt.Sprintf("h%d.example.com", i)))
	}
	for i, command := range commands {
		command.wait().exits(0)
		assert.Check(t, is.Contains(p.read("harness.yaml"), fmt.Sprintf("h%d.example.com", i)))
	}
}

// The mirrors are addresses, so that no name is looked up.
func TestGoOnThisMachineAnswersForAnImageWithoutIt(t *testing.T) {
	p := parallel(t).with("GOPROXY=https://me:hunter2@192.168.77.1:3000/go,direct", "GOSUMDB=off")
	p.write("go.mod", "module shop\n\ngo 1.999.0\n")
	p.must("init", "claude").says("Found go.mod", "go on this machine uses 192.168.77.1:3000 (GOPROXY)").omits("hunter2")
	p.try("cat", "harness.yaml").says(`allow: ["192.168.77.1:3000"]`).omits("hunter2")
	p.harness("network", "allow", "apt").exits(2).says("is not built yet")

	p.withBase().must("network", "allow", "go").says("Added 192.168.77.1:3000", "in the image "+base+": it is not installed")
	p.harness("network", "allow", "apt").exits(2).says("it is not installed")
	assert.Check(t, is.Equal(p.docker("ps", "-aq", "--filter", "label=harness.helper.project="+p.name), ""))
}
