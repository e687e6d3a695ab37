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

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

const (
	labelNetworkProject = "harness.network.project"
	labelNetworkOwner   = "harness.network.owner"
	// labelNetworkProxy names the proxy that the network was created for. It protects that proxy until it is attached.
	labelNetworkProxy = "harness.network.proxy"
)

// subnetBits gives each network eight addresses, which is enough for one sandbox and its proxy.
const subnetBits = 29

// Network is one sandbox's closed network.
type Network struct {
	ID, Name string
	Subnet   netip.Prefix
	Created  time.Time

	labels map[string]string
}

// proxyAddress is fixed, so that another proxy can take over without the sandbox noticing.
// It is the subnet's last usable address, because the engine hands out addresses from the start.
func (n Network) proxyAddress() netip.Addr {
	bytes := n.Subnet.Addr().As4()
	bytes[3] += 6
	return netip.AddrFrom4(bytes)
}

// Open creates the network of a sandbox that is about to be created, and changes the sandbox's settings to use it.
// If Open fails, call Close to remove whatever it created.
func (g Gate) Open(ctx context.Context, api client.APIClient, config *container.Config, host *container.HostConfig) error {
	// The network is created first, because it tells a concurrent cleanup that the proxy is needed.
	n, err := g.createNetwork(ctx, api, containers.NetworkName(config.Labels))
	if err != nil {
		return fmt.Errorf("creating its network: %w", err)
	}
	if err := g.attachProxy(ctx, api, n); err != nil {
		return err
	}
	address := fmt.Sprintf("http://%s:%d", n.proxyAddress(), proxyPort)
	variables := map[string]string{"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": "localhost,127.0.0.1,::1"}
	for name, value := range variables {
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

// createNetwork picks a random subnet, and picks again if another network already has it.
func (g Gate) createNetwork(ctx context.Context, api client.APIClient, name string) (Network, error) {
	// Without a token the owner is unknown, and an unused network is removed once it is old enough.
	token, _ := owner.Token(os.Getpid())
	labels := map[string]string{labelNetworkProject: g.Project, labelNetworkOwner: token, labelNetworkProxy: g.proxyName()}
	return backoff.Retry(ctx, func() (Network, error) {
		subnet := randomSubnet()
		created, err := engine.CallOn(ctx, api.NetworkCreate, name, client.NetworkCreateOptions{
			Driver: "bridge", Internal: true, EnableIPv6: new(false), Labels: labels,
			IPAM: &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}},
			// Without this option, an internal network still reaches the host at the bridge's address.
			Options: map[string]string{"com.docker.network.bridge.inhibit_ipv4": "true"},
		})
		if err != nil && !strings.Contains(err.Error(), "overlap") {
			err = backoff.Permanent(err)
		}
		return Network{ID: created.ID, Name: name, Subnet: subnet}, err
	}, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(20))
}

func randomSubnet() netip.Prefix {
	bytes := netip.MustParsePrefix(subnetPool).Addr().As4()
	bytes[2], bytes[3] = byte(rand.N(256)), byte(rand.N(32)*8)
	return netip.PrefixFrom(netip.AddrFrom4(bytes), subnetBits)
}

// attachProxy starts the gate's proxy if necessary, and connects it to a network.
// It retries, because another process may be removing that same proxy after its last sandbox ended.
func (g Gate) attachProxy(ctx context.Context, api client.APIClient, n Network) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, Multiplier: 1.5, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := g.attachProxyOnce(ctx, api, n)
		if _, timedOut := errors.AsType[engine.TimeoutError](err); timedOut {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(6))
	return err
}

func (g Gate) attachProxyOnce(ctx context.Context, api client.APIClient, n Network) error {
	id, err := g.ensureProxy(ctx, api)
	if err != nil {
		return err
	}
	_, err = engine.CallOn(ctx, api.NetworkConnect, n.ID, client.NetworkConnectOptions{
		Container:      id,
		EndpointConfig: &network.EndpointSettings{IPAMConfig: &network.EndpointIPAMConfig{IPv4Address: n.proxyAddress()}},
	})
	if err != nil && strings.Contains(err.Error(), "already exists in network") {
		return nil
	}
	return err
}

// readNetworks returns a project's closed networks by name.
func readNetworks(ctx context.Context, api client.APIClient, project string) (map[string]Network, error) {
	options := client.NetworkListOptions{Filters: engine.Labelled(labelNetworkProject + "=" + project)}
	list, err := engine.Call(ctx, api.NetworkList, options)
	if err != nil {
		return nil, fmt.Errorf("listing networks: %w", err)
	}
	networks := map[string]Network{}
	for _, n := range list.Items {
		hasOneIPv4Subnet := len(n.IPAM.Config) == 1 && n.IPAM.Config[0].Subnet.Addr().Is4()
		if strings.HasPrefix(n.Name, containers.NetworkPrefix) && hasOneIPv4Subnet {
			networks[n.Name] = Network{
				ID: n.ID, Name: n.Name, Subnet: n.IPAM.Config[0].Subnet, Created: n.Created, labels: n.Labels,
			}
		}
	}
	return networks, nil
}
