package egress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// State is a project's closed networks and proxies.
type State struct {
	Proxies []Proxy

	api      client.APIClient
	project  string
	networks map[string]Network
}

// Read reads them.
func Read(ctx context.Context, api client.APIClient, project string) (State, error) {
	s := State{api: api, project: project}
	var err error
	if s.networks, err = readNetworks(ctx, api, project); err == nil {
		s.Proxies, err = readProxies(ctx, api, project)
	}
	return s, err
}

func (s State) proxyOf(network string) (Proxy, bool) {
	if i := slices.IndexFunc(s.Proxies, func(p Proxy) bool { return p.networks[network] }); i >= 0 {
		return s.Proxies[i], true
	}
	return Proxy{}, false
}

// Standing is how a sandbox stands to the project's allow-list.
type Standing string

// The standings.
const (
	InForce   Standing = "in force"
	Older     Standing = "an older allow-list"
	ProxyDown Standing = "its proxy is down, so nothing gets out"
	Outside   Standing = "outside the allow-list"
	Offline   Standing = "no network"
)

// Standing compares the policy that a sandbox has with the one wanted, which is nil for none.
func (s State) Standing(box containers.Sandbox, want allowlist.List) (Standing, allowlist.List) {
	proxy, served := s.proxyOf(containers.NetworkName(box.Labels))
	switch {
	case box.Details != nil && box.Details.HostConfig.NetworkMode.IsNone():
		return Offline, nil
	case !box.HasAllowlist || box.Details.NetworkSettings != nil && len(box.Details.NetworkSettings.Networks) > 1:
		return Outside, nil
	case !served || !proxy.Running:
		return ProxyDown, allowlist.List{}
	case want == nil || proxy.Policy.String() != want.String():
		return Older, proxy.Policy
	}
	return InForce, proxy.Policy
}

// Apply moves guarded sandboxes to the gate's proxy. Their open connections end, and they run on.
// It returns the error of each, and that of removing the proxies which they have left.
func (s State) Apply(ctx context.Context, gate Gate, sandboxes []containers.Sandbox, store refusal.Store) (failures []error, err error) {
	// What an old proxy refused is stored first, because its log goes with it.
	s.Refusals(ctx, sandboxes, store)
	failures = engine.Map(s.api, sandboxes, func(box containers.Sandbox) error { return s.move(ctx, gate, box) })
	for _, proxy := range s.Proxies {
		err = errors.Join(err, s.Dismiss(ctx, proxy.Name))
	}
	return failures, err
}

func (s State) move(ctx context.Context, gate Gate, box containers.Sandbox) error {
	n, exists := s.networks[containers.NetworkName(box.Labels)]
	if !exists {
		return errors.New("its network is gone")
	}
	// The new proxy is started first, so that the sandbox is cut off only for a moment.
	if _, err := gate.ensure(ctx, s.api); err != nil {
		return err
	}
	if old, served := s.proxyOf(n.Name); served && old.Name == gate.proxyName() {
		return nil
	}
	if err := s.detach(ctx, n); err != nil {
		return err
	}
	return gate.serve(ctx, s.api, n)
}

func (s State) detach(ctx context.Context, n Network) error {
	proxy, served := s.proxyOf(n.Name)
	if !served {
		return nil
	}
	_, err := engine.CallOn(ctx, s.api.NetworkDisconnect, n.ID, client.NetworkDisconnectOptions{Container: proxy.ID, Force: true})
	if err != nil && !errdefs.IsNotFound(err) && !strings.Contains(err.Error(), "is not connected") {
		return fmt.Errorf("detaching its proxy: %w", err)
	}
	return nil
}

// Close removes the network of a sandbox that is gone, and its proxy if no other sandbox needs that.
func Close(ctx context.Context, api client.APIClient, labels map[string]string) error {
	s, err := Read(ctx, api, labels[sandbox.LabelProject])
	if n, exists := s.networks[containers.NetworkName(labels)]; err == nil && exists {
		return s.Remove(ctx, n)
	}
	return err
}

// Remove removes a network whose sandbox is gone, and its proxy if no other sandbox needs that.
func (s State) Remove(ctx context.Context, n Network) error {
	if err := s.detach(ctx, n); err != nil {
		return err
	}
	if err := engine.RemoveNetwork(ctx, s.api, n.ID); err != nil {
		return fmt.Errorf("removing its network: %w", err)
	}
	if proxy, served := s.proxyOf(n.Name); served {
		return s.Dismiss(ctx, proxy.Name)
	}
	return s.Dismiss(ctx, n.labels[labelNetworkProxy])
}

// Needs reports whether a proxy serves a network, or is about to.
func (s State) Needs(proxy Proxy) bool {
	for _, n := range s.networks {
		if _, served := s.proxyOf(n.Name); proxy.networks[n.Name] || !served && n.labels[labelNetworkProxy] == proxy.Name {
			return true
		}
	}
	return false
}

// Dismiss removes a proxy, unless a fresh look shows that it is needed.
func (s State) Dismiss(ctx context.Context, name string) error {
	before, err := Read(ctx, s.api, s.project)
	i := slices.IndexFunc(before.Proxies, func(p Proxy) bool { return p.Name == name })
	if err != nil || i < 0 || before.Needs(before.Proxies[i]) {
		return err
	}
	proxy := before.Proxies[i]
	if err := engine.RemoveContainer(ctx, s.api, proxy.ID, true); err != nil {
		return fmt.Errorf("removing the proxy: %w", err)
	}
	// A sandbox may have joined between the look and the removal. It gets the proxy back.
	after, err := Read(ctx, s.api, s.project)
	for _, n := range after.networks {
		_, old := before.networks[n.Name]
		if _, served := after.proxyOf(n.Name); !old && !served && n.labels[labelNetworkProxy] == name && proxy.proxyName() == name {
			err = errors.Join(err, proxy.serve(ctx, s.api, n))
		}
	}
	return err
}

// Unused returns the networks that no container has, and whose maker will not go on to create one.
func (s State) Unused(ctx context.Context, now time.Time) ([]Network, error) {
	var orphans []Network
	for _, n := range s.networks {
		state := owner.Check(n.labels[labelNetworkOwner], now.Sub(n.Created)).State
		if state == sandbox.OwnerDead || now.Sub(n.Created) > time.Hour {
			orphans = append(orphans, n)
		}
	}
	if len(orphans) == 0 {
		return nil, nil
	}
	// Listed after the owners are checked: a maker that is dead has created its sandbox by now, or never will.
	listed, err := engine.Containers(ctx, s.api)
	used := map[string]bool{}
	for _, c := range listed {
		used[c.HostConfig.NetworkMode] = true
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(orphans, func(n Network) bool { return used[n.Name] || used[n.ID] }), nil
}
