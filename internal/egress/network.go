package egress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

const (
	labelNetworkProject = "harness.network.project"
	labelNetworkOwner   = "harness.network.owner"
	// labelNetworkProxy names the proxy that the network was made for, before that is attached to it.
	labelNetworkProxy = "harness.network.proxy"
)

// subnetBits leaves a network room for its sandbox and a proxy.
const subnetBits = 29

// Network is one sandbox's closed network.
type Network struct {
	ID, Name string
	Subnet   netip.Prefix
	Created  time.Time

	labels map[string]string
}

// proxyAddress is fixed, so that another proxy can take over without the sandbox noticing. It is the last one, which is given to nobody else.
func (n Network) proxyAddress() netip.Addr {
	bytes := n.Subnet.Addr().As4()
	bytes[3] += 6
	return netip.AddrFrom4(bytes)
}

// Open makes the network of a sandbox that is about to be created, and changes the sandbox's settings to use it.
// If it fails, Close removes what it made.
func (g Gate) Open(ctx context.Context, api client.APIClient, config *container.Config, host *container.HostConfig) error {
	// The network comes first: it is what tells a concurrent clean-up that the proxy is needed.
	n, err := g.createNetwork(ctx, api, containers.NetworkName(config.Labels))
	if err != nil {
		return fmt.Errorf("creating its network: %w", err)
	}
	if err := g.serve(ctx, api, n); err != nil {
		return err
	}
	address := fmt.Sprintf("http://%s:%d", n.proxyAddress(), proxyPort)
	for name, value := range map[string]string{"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": "localhost,127.0.0.1,::1"} {
		config.Env = append(config.Env, name+"="+value, strings.ToLower(name)+"="+value)
	}
	config.Env = append(config.Env, "NODE_USE_ENV_PROXY=1")
	host.NetworkMode = container.NetworkMode(n.Name)
	// Engine 20.10 would forward DNS queries out of a closed network.
	host.DNS = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	// Raw packets could carry another sandbox's address, or reach the host's side of the bridge.
	host.CapDrop = append(host.CapDrop, "NET_RAW")
	host.Sysctls = map[string]string{"net.ipv6.conf.all.disable_ipv6": "1"}
	return nil
}

func (g Gate) createNetwork(ctx context.Context, api client.APIClient, name string) (Network, error) {
	// Without a token the owner is unknown, and an unused network goes by its age.
	token, _ := owner.Token(os.Getpid())
	for try := 1; ; try++ {
		bytes := netip.MustParsePrefix(pool).Addr().As4()
		bytes[2], bytes[3] = byte(rand.N(256)), byte(rand.N(32)*8)
		n := Network{Name: name, Subnet: netip.PrefixFrom(netip.AddrFrom4(bytes), subnetBits)}
		created, err := engine.CallOn(ctx, api.NetworkCreate, name, client.NetworkCreateOptions{
			Driver: "bridge", Internal: true, EnableIPv6: new(false), IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: n.Subnet}}},
			// An internal network alone still reaches the host, at the bridge's address.
			Options: map[string]string{"com.docker.network.bridge.inhibit_ipv4": "true"},
			Labels:  map[string]string{labelNetworkProject: g.Project, labelNetworkOwner: token, labelNetworkProxy: g.proxyName()},
		})
		if n.ID = created.ID; err == nil || try == 20 || !strings.Contains(err.Error(), "overlap") {
			return n, err
		}
	}
}

// serve attaches the gate's proxy to a network. It tries again, because the last sandbox
// before this one may be removing that very proxy.
func (g Gate) serve(ctx context.Context, api client.APIClient, n Network) error {
	for try := 1; ; try++ {
		id, err := g.ensure(ctx, api)
		if err == nil {
			_, err = engine.CallOn(ctx, api.NetworkConnect, n.ID, client.NetworkConnectOptions{
				Container: id, EndpointConfig: &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: n.proxyAddress()}},
			})
		}
		if err == nil || strings.Contains(err.Error(), "already exists in network") {
			return nil
		}
		if _, silent := errors.AsType[engine.TimeoutError](err); silent || try == 6 {
			return err
		}
		if err := parallel.Sleep(ctx, time.Duration(try)*200*time.Millisecond); err != nil {
			return err
		}
	}
}

func readNetworks(ctx context.Context, api client.APIClient, project string) (map[string]Network, error) {
	list, err := engine.Call(ctx, api.NetworkList, client.NetworkListOptions{Filters: engine.Labelled(labelNetworkProject + "=" + project)})
	if err != nil {
		return nil, fmt.Errorf("listing networks: %w", err)
	}
	networks := map[string]Network{}
	for _, n := range list.Items {
		if strings.HasPrefix(n.Name, containers.NetworkPrefix) && len(n.IPAM.Config) == 1 && n.IPAM.Config[0].Subnet.Addr().Is4() {
			networks[n.Name] = Network{ID: n.ID, Name: n.Name, Subnet: n.IPAM.Config[0].Subnet, Created: n.Created, labels: n.Labels}
		}
	}
	return networks, nil
}
