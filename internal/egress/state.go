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

	"github.com/docker-harness/docker-harness/internal/backend/docker/companion"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// State holds the networks and proxies of a project's sandboxes as they were when Read was called.
type State struct {
	Proxies []Proxy

	api      client.APIClient
	project  string
	networks map[string]Network
}

// Read lists the networks and proxies of a project's sandboxes.
func Read(ctx context.Context, api client.APIClient, project string) (State, error) {
	s, err := list(ctx, api, project)
	for i := range s.Proxies {
		err = errors.Join(err, s.Proxies[i].readSettings(ctx, api))
	}
	return s, err
}

// list is Read for a caller that does not need to know what the proxies allow.
func list(ctx context.Context, api client.APIClient, project string) (State, error) {
	s := State{api: api, project: project}
	var err error
	if s.networks, err = readNetworks(ctx, api, project); err != nil {
		return s, err
	}
	s.Proxies, err = listProxies(ctx, api, project)
	return s, err
}

// NetworkOf returns the own network of the sandbox with these labels. It is zero if there is none.
func (s State) NetworkOf(labels map[string]string) Network {
	if n, exists := s.networks[containers.NetworkName(labels)]; exists {
		return n
	}
	return s.networks[openPrefix+labels[sandbox.LabelID]]
}

// ProxyOf returns the proxy that serves a sandbox.
func (s State) ProxyOf(box containers.Sandbox) (Proxy, bool) {
	return s.proxyOf(s.NetworkOf(box.Labels).Name)
}

// proxyOf returns the proxy that is attached to a network.
func (s State) proxyOf(network string) (Proxy, bool) {
	if i := slices.IndexFunc(s.Proxies, func(p Proxy) bool { return p.networks[network] }); i >= 0 {
		return s.Proxies[i], true
	}
	return Proxy{}, false
}

// Standing says whether the project's allowlist applies to a sandbox.
type Standing string

// The standings. Their text appears in JSON output, so it must not change.
const (
	InForce   Standing = "in force"
	Older     Standing = "an older allow-list"
	ProxyDown Standing = "its proxy is down, so nothing gets out"
	Outside   Standing = "outside the allow-list"
	Offline   Standing = "no network"
)

// Standing compares a sandbox's allowlist with the wanted one, which is nil if the project has none.
// It also returns the allowlist that the sandbox has now.
func (s State) Standing(box containers.Sandbox, want allowlist.List) (Standing, allowlist.List) {
	proxy, served := s.proxyOf(containers.NetworkName(box.Labels))
	switch {
	case box.Details != nil && box.Details.HostConfig.NetworkMode.IsNone():
		return Offline, nil
	case !box.HasAllowlist || box.Details.NetworkSettings != nil && len(box.Details.NetworkSettings.Networks) > 1:
		return Outside, nil
	case !served || !proxy.Running:
		return ProxyDown, allowlist.List{}
	case want == nil || proxy.Allow.String() != want.String():
		return Older, proxy.Allow
	}
	return InForce, proxy.Allow
}

func (s State) detachProxy(ctx context.Context, n Network) error {
	proxy, served := s.proxyOf(n.Name)
	if !served {
		return nil
	}
	options := client.NetworkDisconnectOptions{Container: proxy.ID, Force: true}
	_, err := engine.CallOn(ctx, s.api.NetworkDisconnect, n.ID, options)
	if s.hasFailed(ctx, proxy, err) && !strings.Contains(err.Error(), "is not connected") {
		return fmt.Errorf("detaching its proxy: %w", err)
	}
	return nil
}

// hasFailed reports whether a step in clearing a proxy away has really failed. Another process may be removing the same proxy, and
// engines have many words for that: Engine 28 can even complain of a missing directory.
func (s State) hasFailed(ctx context.Context, proxy Proxy, err error) bool {
	return err != nil && !errdefs.IsNotFound(err) && !engine.IsGoing(ctx, s.api, proxy.ID)
}

// StartProxy starts the proxy of a sandbox if that has stopped. Only Apply can replace one that is gone.
func StartProxy(ctx context.Context, api client.APIClient, labels map[string]string) error {
	s, err := list(ctx, api, labels[sandbox.LabelProject])
	proxy, served := s.proxyOf(s.NetworkOf(labels).Name)
	if err != nil || !served {
		return err
	}
	details, err := engine.Inspect(ctx, api, proxy.ID)
	if err != nil {
		return err
	}
	return startProxy(ctx, api, details)
}

// Close removes the network of a sandbox that is gone, and also its proxy if no other sandbox needs it.
func Close(ctx context.Context, api client.APIClient, labels map[string]string) error {
	s, err := list(ctx, api, labels[sandbox.LabelProject])
	n := s.NetworkOf(labels)
	if err != nil || n.ID == "" {
		return err
	}
	return s.Remove(ctx, n)
}

// Remove removes a network whose sandbox is gone, and also its proxy if no other sandbox needs it.
func (s State) Remove(ctx context.Context, n Network) error {
	if err := s.detachProxy(ctx, n); err != nil {
		return err
	}
	if err := engine.RemoveNetwork(ctx, s.api, n.ID); err != nil {
		return fmt.Errorf("removing its network: %w", err)
	}
	if n.labels[labelNetworkProxy] == "" {
		return nil
	}
	if proxy, served := s.proxyOf(n.Name); served {
		return s.Dismiss(ctx, proxy.Name)
	}
	return s.Dismiss(ctx, n.labels[labelNetworkProxy])
}

// Needs reports whether a proxy is attached to a network, or is about to be.
func (s State) Needs(proxy Proxy) bool {
	for _, n := range s.networks {
		if proxy.networks[n.Name] || s.waitsForProxy(n, proxy.Name) {
			return true
		}
	}
	return false
}

// waitsForProxy reports whether a network was created for the named proxy, and has no proxy attached yet.
func (s State) waitsForProxy(n Network, name string) bool {
	_, served := s.proxyOf(n.Name)
	return !served && n.labels[labelNetworkProxy] == withoutSuffix(name)
}

// Dismiss reads the state again, and removes the proxies with a name, whatever its suffix, that are not needed.
func (s State) Dismiss(ctx context.Context, name string) error {
	now, err := list(ctx, s.api, s.project)
	if err != nil {
		return err
	}
	for _, proxy := range now.Proxies {
		if withoutSuffix(proxy.Name) == withoutSuffix(name) && !now.Needs(proxy) {
			err = errors.Join(err, s.retire(ctx, proxy))
		}
	}
	return err
}

// retire takes a proxy's name away before it checks for the last time. A new sandbox that has found the proxy by that name
// has created its network before, and so is seen. Any later one makes a new proxy.
func (s State) retire(ctx context.Context, proxy Proxy) error {
	// The engine refuses to rename a container that is being removed. Engine 20.10 also says "not found" of one that has just crashed.
	err := rename(ctx, s.api, proxy.ID, withSuffix(proxy.Name))
	if !errdefs.IsConflict(err) && s.hasFailed(ctx, proxy, err) {
		return fmt.Errorf("removing the proxy: %w", err)
	}
	now, err := list(ctx, s.api, s.project)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(now.Proxies, func(p Proxy) bool { return p.ID == proxy.ID })
	if i >= 0 && now.Needs(now.Proxies[i]) {
		if err := rename(ctx, s.api, proxy.ID, proxy.Name); !isNameTaken(err) && s.hasFailed(ctx, proxy, err) {
			return err
		}
		return nil
	}
	if err := engine.RemoveContainer(ctx, s.api, proxy.ID, true); err != nil {
		return fmt.Errorf("removing the proxy: %w", err)
	}
	return nil
}

// maxSetupTime is the longest that a live process is assumed to take between creating a network and its sandbox.
const maxSetupTime = time.Hour

// Unused returns the networks that no container uses, except those whose owner may be about to create the container.
func (s State) Unused(ctx context.Context, now time.Time) ([]Network, error) {
	var candidates []Network
	for _, n := range s.networks {
		age := now.Sub(n.Created)
		if owner.Check(n.labels[labelNetworkOwner], age).State == sandbox.OwnerDead || age > maxSetupTime {
			candidates = append(candidates, n)
		}
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	// Containers are listed after the owners are checked. A dead owner has created its sandbox by now, or never will.
	listed, err := engine.Containers(ctx, s.api)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, c := range listed {
		// A companion goes with its sandbox, and so is no reason for the network to stay.
		if _, isCompanion := companion.From(c); !isCompanion {
			used[c.HostConfig.NetworkMode] = true
		}
	}
	return slices.DeleteFunc(candidates, func(n Network) bool { return used[n.Name] || used[n.ID] }), nil
}
