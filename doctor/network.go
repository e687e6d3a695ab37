package doctor

import (
	"cmp"
	"context"
	"strings"

	"github.com/containerd/errdefs"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/egress"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

// allowList is nil for an open network. A rule that cannot be read allows nothing.
func (e *exam) allowList() allowlist.List {
	if e.Allow == nil {
		return nil
	}
	return allowlist.ParseList(strings.Join(e.Allow, ", "))
}

func (e *exam) checkNetwork(ctx context.Context) Result {
	running, err := e.running()
	state, stateErr := egress.Read(ctx, e.api, e.Policy.Project.Name)
	if err = cmp.Or(err, stateErr); err != nil {
		return unreadable(err)
	}
	want := e.allowList()
	names := map[egress.Standing][]string{}
	for _, s := range running {
		standing, _ := state.Standing(s, want)
		names[standing] = append(names[standing], s.Name)
	}
	var found findings
	for _, written := range e.Allow {
		if _, err := allowlist.ParseRule(written); err != nil {
			found.add("correct that rule, which allows nothing", "%v", err)
		}
	}
	apply := "docker harness network apply"
	if want == nil {
		apply = "put network.allow back in harness.yaml, or start them again"
	} else if len(names[egress.Outside]) > 0 {
		found.add("start them again with docker harness run", "running outside the allow-list: %s", text.Some(names[egress.Outside]))
	}
	for _, standing := range []egress.Standing{egress.Older, egress.ProxyDown} {
		if len(names[standing]) > 0 {
			found.add(apply, "%s: %s", text.Some(names[standing]), standing)
		}
	}
	if want == nil {
		return found.or(info("no allow-list, so sandboxes can reach any host").fix("list the hosts that agents need under network.allow in harness.yaml"))
	}
	result := ok("allows %s; in force in %s", want.Describe(), text.Count(len(names[egress.InForce]), "sandbox"))
	if _, err := engine.InspectImage(ctx, e.api, e.ProxyImage); errdefs.IsNotFound(err) {
		result = info("%s; the proxy's image, %s, is not there yet, so the first run has to get it", result.Detail, e.ProxyImage).fix("docker harness doctor --build-images")
		if e.BuildErr != nil && e.failedToBuild(e.proxySpecName()) {
			result = fail("the proxy's image could not be built: %s", text.Joined(e.BuildErr)).fix("correct the cause, or set network.proxy-image to an image with Squid")
		}
	}
	return found.or(result)
}

func (e *exam) proxySpecName() string {
	for _, spec := range e.Policy.Project.Images {
		if spec.Embedded != "" {
			return spec.Name
		}
	}
	return ""
}
