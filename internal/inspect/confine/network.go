package confine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress"
)

// Reach is how far a sandbox's networks go.
type Reach struct {
	// Open names the networks that lead to the internet.
	Open []string
	// Closed names those that do not.
	Closed []string
	// Host is set if the host answers at the address of a network's bridge.
	Host bool
}

// ReadReach looks at each network that a sandbox is on.
func ReadReach(ctx context.Context, api client.APIClient, s containers.Sandbox) (Reach, error) {
	var reach Reach
	if s.Details == nil {
		return reach, s.Unreadable
	}
	if mode := s.Details.HostConfig.NetworkMode; mode.IsContainer() {
		return reach, fmt.Errorf("it shares the network of container %.12s", mode.ConnectedContainer())
	}
	if s.Details.NetworkSettings == nil {
		return reach, errors.New("the engine does not name its networks")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Details.NetworkSettings.Networks)) {
		result, err := engine.CallOn(ctx, api.NetworkInspect, name, client.NetworkInspectOptions{})
		switch n := result.Network; {
		case err != nil:
			return reach, fmt.Errorf("inspecting network %s: %w", name, err)
		case n.Driver == "null":
		case n.Internal:
			reach.Closed = append(reach.Closed, name)
			reach.Host = reach.Host || n.Options["com.docker.network.bridge.inhibit_ipv4"] != "true"
		default:
			reach.Open, reach.Host = append(reach.Open, name), true
		}
	}
	return reach, nil
}

func (v verifier) network(ctx context.Context, r *Report, s containers.Sandbox) {
	settings := s.Details.HostConfig
	if settings.NetworkMode.IsHost() {
		r.Path = []string{"sandbox", "the host's own network", "internet"}
		r.add(Network, Fail, "open: it is in the host's network namespace")
		r.add(hostLocalhost, Fail, "open: its localhost is the host's")
		return
	}
	reach, err := ReadReach(ctx, v.api, s)
	switch {
	case err != nil:
		r.Path = []string{"sandbox", "unknown"}
		r.add(Network, Unknown, "%v", err)
		r.add(hostLocalhost, Unknown, "its network is unknown")
		return
	case len(reach.Open) > 0:
		r.Path = []string{"sandbox", "open network " + strings.Join(reach.Open, ", "), "internet"}
		r.add(Network, Warn, "open: it can reach any host on the internet")
	case s.HasAllowlist && len(reach.Closed) == 1:
		v.allowlist(ctx, r, s)
	case len(reach.Closed) > 0:
		r.Path = []string{"sandbox", "closed network " + strings.Join(reach.Closed, ", ")}
		r.add(Network, OK, "closed: it reaches only the containers on its network")
	default:
		r.Path = []string{"sandbox", "no network"}
		r.add(Network, OK, "closed: it has no network")
	}
	if v.isOutsideAllowlist(s, reach) {
		networks := strings.Join(slices.Concat(reach.Open, reach.Closed), ", ")
		r.add(allowList, Warn, "it runs outside the project's allowlist, on: %s", networks)
		r.gaps = append(r.gaps, "outside the allowlist")
	}
	if v.host.MayJoinNetworks() && len(reach.Open)+len(reach.Closed) > 0 {
		r.add("other-networks", Warn, "%s may not keep networks apart, so containers on others may reach it; the doctor tries that", v.host.OperatingSystem)
	}
	switch forwarder := v.host.LocalhostForwarder(); {
	case len(reach.Open) > 0 && forwarder != "":
		r.add(hostLocalhost, Warn, "open: on %s, it can reach the host's localhost as host.docker.internal", forwarder)
	case reach.Host:
		r.add(hostLocalhost, Info, "closed: it cannot reach the host's localhost, "+
			"but it can reach services that listen on the host's other addresses, such as 0.0.0.0")
	default:
		r.add(hostLocalhost, OK, "closed")
	}
}

// isOutsideAllowlist reports whether a sandbox that should have an allowlist has a way out besides its proxy.
func (v verifier) isOutsideAllowlist(s containers.Sandbox, reach Reach) bool {
	if s.HasAllowlist {
		return len(reach.Open) > 0 || len(reach.Closed) > 1
	}
	return v.Allow.For(s.Role()) != nil && s.BelongsTo(v.Project) && len(reach.Open)+len(reach.Closed) > 0
}

// allowlist reports the policy as the sandbox's proxy has it, whatever harness.yaml says now.
func (v verifier) allowlist(ctx context.Context, r *Report, s containers.Sandbox) {
	state, err := egress.Read(ctx, v.api, s.Project())
	if err != nil {
		r.Path = []string{"sandbox", "closed network", "unknown"}
		r.add(Network, Unknown, "%v", err)
		return
	}
	standing, policy := state.Standing(s, v.Allow.For(s.Role()))
	r.Path = []string{"sandbox", "closed network", "proxy", "allowed hosts"}
	r.add(Network, OK, "closed, except through its proxy to: %s", policy.Describe())
	if standing != egress.InForce && s.BelongsTo(v.Project) {
		r.add(allowList, Warn, "%s; to load the allowlist in harness.yaml, run: docker harness network apply", standing)
	}
}
