package doctor

import (
	"cmp"
	"context"

	"github.com/containerd/errdefs"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/preset"
	"github.com/docker-harness/docker-harness/internal/egress/squid"
)

// allowlist returns nil if sandboxes may reach any host. A rule that cannot be parsed allows nothing.
func (c *checker) allowlist() allowlist.List {
	if c.Allow == nil {
		return nil
	}
	return allowlist.ParseRules(c.Allow)
}

func (c *checker) allowlists() allowlist.ByRole {
	lists := allowlist.ByRole{"": c.allowlist()}
	for role, rules := range c.RoleAllow {
		if rules != nil {
			lists[role] = allowlist.ParseRules(rules)
		}
	}
	return lists
}

func (c *checker) checkNetwork(ctx context.Context) Result {
	if c.NetworkErr != nil {
		return fail("%v", c.NetworkErr).fix("correct that, or the setting in harness.yaml")
	}
	if keys := c.unreachableKeys(); len(keys) > 0 {
		return failForUnreachable(keys)
	}
	running, err := c.runningSandboxes()
	state, stateErr := egress.Read(ctx, c.api, c.Policy.Project.Name)
	if err = cmp.Or(err, stateErr); err != nil {
		return couldNotCheck(err)
	}
	want, lists := c.allowlist(), c.allowlists()
	names := map[egress.Standing][]string{}
	for _, s := range running {
		standing, _ := state.Standing(s, lists.For(s.Role()))
		if proxy, _ := state.ProxyOf(s); s.HasProxy() && !proxy.Running {
			standing = egress.ProxyDown
		}
		names[standing] = append(names[standing], s.Name)
	}
	var found warnings
	c.checkIsolation(ctx, &found)
	for _, written := range c.Allow {
		rule, err := allowlist.ParseRule(written)
		_, notPreset := preset.Find(written)
		switch {
		case err != nil:
			found.add("correct that rule, which allows nothing", "%v", err)
		case notPreset == nil:
			found.add("move it to network.presets", "%s is in network.allow, where it means a host of that name", written)
		case rule.Host == "localhost":
			found.add("write "+squid.HostMachine+" for this machine", "in a sandbox, %s is the sandbox itself", written)
		}
	}
	staleFix := "docker harness network apply"
	if want == nil {
		staleFix = "put network.allow back in harness.yaml, or start them again"
	} else if len(names[egress.Outside]) > 0 {
		found.add("start them again with docker harness run",
			"running outside the allowlist: %s", text.ShortList(names[egress.Outside]))
	}
	if older := names[egress.Older]; len(older) > 0 {
		found.fixable = want != nil
		found.add(staleFix, "running with an older allowlist: %s", text.ShortList(older))
	}
	if cutOff := names[egress.ProxyDown]; len(cutOff) > 0 {
		found.fixable = want != nil || len(c.Keys) > 0
		found.add("docker harness network apply", "%s: %s", text.ShortList(cutOff), egress.ProxyDown)
	}
	if want == nil {
		return found.warningOr(info("there is no allowlist, so sandboxes can reach any host").
			fix("list the hosts that agents need under network.allow in harness.yaml"))
	}
	result := ok("allows %s; in force in %s", want.Describe(), text.Count(len(names[egress.InForce]), "sandbox"))
	if _, err := engine.InspectImage(ctx, c.api, c.ProxyImage); errdefs.IsNotFound(err) {
		result = info("%s; the proxy's image, %s, is not there yet, so the first run has to get it",
			result.Detail, c.ProxyImage).fix("docker harness doctor --build-images")
		result.Fixable = c.proxySpecName() != ""
		if c.BuildErr != nil && c.failedToBuild(c.proxySpecName()) {
			result = fail("the proxy's image could not be built: %s", text.ErrorOnOneLine(c.BuildErr)).
				fix("correct the cause, or set network.proxy-image to an image with Squid")
		}
	}
	return found.warningOr(result)
}

// proxySpecName returns the name of the proxy's image, which is the only one with an embedded Dockerfile.
func (c *checker) proxySpecName() string {
	for _, spec := range c.Policy.Project.Images {
		if spec.Embedded != "" {
			return spec.Name
		}
	}
	return ""
}
