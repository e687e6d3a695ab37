package dockertest

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
)

// Network describes a network for AddNetwork. Only Name is required.
type Network struct {
	Name                 string
	Labels, Options      map[string]string
	ConfigOnly, Internal bool
	// Created is now by default.
	Created time.Time
	// Subnet is a CIDR. By default the engine picks one, unless the network is config-only.
	Subnet string
}

type networkRecord = network.Network

// builtInDrivers maps the networks that every engine has to their drivers. They can be inspected, but are not listed.
var builtInDrivers = map[string]string{"bridge": "bridge", "host": "host", "none": "null"}

// AddNetwork adds a network and returns its ID.
func (e *Engine) AddNetwork(spec Network) string {
	defer e.lock()()
	options := client.NetworkCreateOptions{
		Labels: spec.Labels, Options: spec.Options, ConfigOnly: spec.ConfigOnly, Internal: spec.Internal,
	}
	if spec.Subnet != "" {
		options.IPAM = &network.IPAM{Config: []network.IPAMConfig{{Subnet: netip.MustParsePrefix(spec.Subnet)}}}
	}
	n := must(e.createNetwork(spec.Name, options))
	n.Created = orNow(spec.Created)
	return n.ID
}

// NetworkNames returns the names of all networks, sorted. The engine does not list bridge, host and none.
func (e *Engine) NetworkNames() []string {
	defer e.lock()()
	return sortedNames(e.networks, func(n *networkRecord) string { return n.Name })
}

// Network returns the description of a network, which must exist.
func (e *Engine) Network(ref string) network.Inspect {
	defer e.lock()()
	return e.describeNetwork(must(e.findNetwork(ref)))
}

func (e *Engine) findNetwork(ref string) (*networkRecord, error) {
	for _, n := range e.networks {
		if n.Name == ref || len(ref) >= 12 && strings.HasPrefix(n.ID, ref) {
			return n, nil
		}
	}
	return nil, NotFound("network " + ref + " not found")
}

func (e *Engine) createNetwork(name string, options client.NetworkCreateOptions) (*networkRecord, error) {
	if _, err := e.findNetwork(name); err == nil {
		return nil, Conflict("network with name " + name + " already exists")
	}
	options = clone(options)
	options.ConfigOnly = options.ConfigOnly && !e.podman
	n := &networkRecord{
		ID: e.newID(), Name: name, Created: time.Now(), Scope: "local", Driver: cmp.Or(options.Driver, "bridge"),
		Labels: options.Labels, Options: options.Options, Internal: options.Internal, ConfigOnly: options.ConfigOnly,
		EnableIPv4: true, EnableIPv6: options.EnableIPv6 != nil && *options.EnableIPv6,
		IPAM: *cmp.Or(options.IPAM, &network.IPAM{}),
	}
	switch {
	case n.ConfigOnly:
		n.Driver = "null"
	case len(n.IPAM.Config) == 0:
		address := netip.AddrFrom4([4]byte{172, byte(18 + e.lastID>>8), byte(e.lastID), 0})
		n.IPAM.Config = []network.IPAMConfig{{Subnet: netip.PrefixFrom(address, 24)}}
	case e.subnetInUse(n.IPAM.Config[0].Subnet):
		return nil, refuse(errdefs.ErrPermissionDenied,
			"invalid pool request: Pool overlaps with other one on this address space")
	}
	e.networks = append(e.networks, n)
	e.emitNetwork(n, events.ActionCreate)
	return n, nil
}

func (e *Engine) subnetInUse(subnet netip.Prefix) bool {
	return slices.ContainsFunc(e.networks, func(n *networkRecord) bool {
		return !n.ConfigOnly && n.IPAM.Config[0].Subnet.Overlaps(subnet)
	})
}

func (e *Engine) emitNetwork(n *networkRecord, action events.Action) {
	e.emit(events.NetworkEventType, action, n.ID, map[string]string{"name": n.Name, "type": n.Driver})
}

// describeNetwork lists only the running containers, as a real engine does.
func (e *Engine) describeNetwork(n *networkRecord) network.Inspect {
	details := network.Inspect{Network: *n, Containers: map[string]network.EndpointResource{}}
	for _, c := range e.containers {
		endpoint := c.NetworkSettings.Networks[n.Name]
		if endpoint != nil && c.State.Running {
			address := netip.PrefixFrom(endpoint.IPAddress, endpoint.IPPrefixLen)
			details.Containers[c.ID] = network.EndpointResource{Name: c.name(), IPv4Address: address}
		}
	}
	return clone(details)
}

// attach records that a container belongs to a network. The network need not exist until the container starts.
func (e *Engine) attach(c *containerRecord, ref string, settings *network.EndpointSettings) {
	if n, err := e.findNetwork(ref); err == nil {
		ref = n.Name
	}
	c.NetworkSettings.Networks[ref] = clone(cmp.Or(settings, &network.EndpointSettings{}))
}

// assignAddresses gives a container an address on each of its networks where it has none.
func (e *Engine) assignAddresses(c *containerRecord) error {
	for name, endpoint := range c.NetworkSettings.Networks {
		if endpoint.IPAddress.IsValid() || builtInDrivers[name] != "" {
			continue
		}
		n, err := e.findNetwork(name)
		if err != nil {
			return err
		}
		if n.ConfigOnly {
			return refuse(errdefs.ErrPermissionDenied, "cannot create endpoint on configuration-only network")
		}
		subnet := n.IPAM.Config[0].Subnet
		// The first address after the subnet's own is the gateway's.
		address := subnet.Addr().Next().Next()
		for e.addressInUse(name, address) {
			address = address.Next()
		}
		if endpoint.IPAMConfig != nil && endpoint.IPAMConfig.IPv4Address.IsValid() {
			address = endpoint.IPAMConfig.IPv4Address
		}
		if e.addressInUse(name, address) {
			return refuse(errdefs.ErrPermissionDenied, "Address already in use")
		}
		endpoint.NetworkID, endpoint.IPAddress, endpoint.IPPrefixLen = n.ID, address, subnet.Bits()
	}
	return nil
}

func (e *Engine) addressInUse(name string, address netip.Addr) bool {
	return slices.ContainsFunc(e.containers, func(c *containerRecord) bool {
		endpoint := c.NetworkSettings.Networks[name]
		return endpoint != nil && endpoint.IPAddress == address
	})
}

// onNetwork is request for a method that takes a network.
func onNetwork[R any](ctx context.Context, e *Engine, method, ref string, body func(*networkRecord) (R, error)) (R, error) {
	return request(ctx, e, method, ref, func() (none R, _ error) {
		n, err := e.findNetwork(ref)
		if err != nil {
			return none, err
		}
		return body(n)
	})
}

// NetworkCreate implements client.APIClient.
func (e *Engine) NetworkCreate(
	ctx context.Context, name string, options client.NetworkCreateOptions,
) (client.NetworkCreateResult, error) {
	return request(ctx, e, "NetworkCreate", name, func() (client.NetworkCreateResult, error) {
		n, err := e.createNetwork(name, options)
		if err != nil {
			return client.NetworkCreateResult{}, err
		}
		return client.NetworkCreateResult{ID: n.ID}, nil
	})
}

// NetworkList implements client.APIClient.
func (e *Engine) NetworkList(ctx context.Context, options client.NetworkListOptions) (client.NetworkListResult, error) {
	return request(ctx, e, "NetworkList", "", func() (list client.NetworkListResult, _ error) {
		for _, n := range e.networks {
			if matches(options.Filters, n.Labels, fields{"id": n.ID, "name": n.Name, "driver": n.Driver}) {
				list.Items = append(list.Items, network.Summary{Network: clone(*n)})
			}
		}
		return list, nil
	})
}

// NetworkInspect implements client.APIClient.
func (e *Engine) NetworkInspect(
	ctx context.Context, ref string, _ client.NetworkInspectOptions,
) (client.NetworkInspectResult, error) {
	return request(ctx, e, "NetworkInspect", ref, func() (client.NetworkInspectResult, error) {
		n, err := e.findNetwork(ref)
		if driver := builtInDrivers[ref]; driver != "" {
			n, err = &networkRecord{ID: ref, Name: ref, Driver: driver, Scope: "local"}, nil
		}
		if err != nil {
			return client.NetworkInspectResult{}, err
		}
		return client.NetworkInspectResult{Network: e.describeNetwork(n)}, nil
	})
}

// NetworkRemove implements client.APIClient. As on a real engine, only a running container prevents the removal.
func (e *Engine) NetworkRemove(
	ctx context.Context, ref string, _ client.NetworkRemoveOptions,
) (client.NetworkRemoveResult, error) {
	return onNetwork(ctx, e, "NetworkRemove", ref, func(n *networkRecord) (none client.NetworkRemoveResult, _ error) {
		if len(e.describeNetwork(n).Containers) > 0 {
			return none, refuse(errdefs.ErrPermissionDenied,
				"error while removing network: network %s id %s has active endpoints", n.Name, n.ID)
		}
		e.networks = slices.DeleteFunc(e.networks, func(other *networkRecord) bool { return other == n })
		e.emitNetwork(n, events.ActionDestroy)
		return none, nil
	})
}

// NetworkConnect implements client.APIClient.
func (e *Engine) NetworkConnect(
	ctx context.Context, ref string, options client.NetworkConnectOptions,
) (client.NetworkConnectResult, error) {
	return onNetwork(ctx, e, "NetworkConnect", ref, func(n *networkRecord) (none client.NetworkConnectResult, _ error) {
		c, err := e.findContainer(options.Container)
		if err != nil {
			return none, err
		}
		if c.State.Running && c.NetworkSettings.Networks[n.Name] != nil {
			return none, refuse(errdefs.ErrPermissionDenied,
				"endpoint with name %s already exists in network %s", c.name(), n.Name)
		}
		e.attach(c, n.Name, options.EndpointConfig)
		if !c.State.Running {
			return none, nil
		}
		if err := e.assignAddresses(c); err != nil {
			delete(c.NetworkSettings.Networks, n.Name)
			return none, err
		}
		e.emitNetwork(n, events.ActionConnect)
		return none, nil
	})
}

// NetworkDisconnect implements client.APIClient.
func (e *Engine) NetworkDisconnect(
	ctx context.Context, ref string, options client.NetworkDisconnectOptions,
) (client.NetworkDisconnectResult, error) {
	return onNetwork(ctx, e, "NetworkDisconnect", ref, func(n *networkRecord) (none client.NetworkDisconnectResult, _ error) {
		c, err := e.findContainer(options.Container)
		if err != nil {
			return none, err
		}
		if c.NetworkSettings.Networks[n.Name] == nil {
			return none, refuse(errdefs.ErrInternal, "container %s is not connected to network %s", c.ID, n.Name)
		}
		delete(c.NetworkSettings.Networks, n.Name)
		e.emitNetwork(n, events.ActionDisconnect)
		return none, nil
	})
}
