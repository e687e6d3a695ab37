package egress

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/squid"
)

//go:embed close.pl
var closeScript string

// listScript prints Squid's report of the requests that it is serving.
const listScript = `perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new("127.0.0.1:$ARGV[0]") or die "$@\n";
print $s "GET /squid-internal-mgr/active_requests HTTP/1.0\r\nHost: harness-proxy:$ARGV[0]\r\n\r\n"; print while <$s>' "$1"`

// closeRefused closes the proxy's connections that its earlier allowlist allowed, and that its new one does not.
func (p Proxy) closeRefused(ctx context.Context, api client.APIClient, now allowlist.List) error {
	withdrawn := now.Lacks(p.Allow)
	if len(withdrawn) == 0 {
		return nil
	}
	report, err := engine.Script{Text: listScript, Args: []string{strconv.Itoa(squid.Port)}}.Output(ctx, api, p.ID)
	if status, _, _ := strings.Cut(report, "\n"); err != nil || !strings.Contains(status, " 200 ") {
		return p.restart(ctx, api)
	}
	peers := refusedClients(report, now)
	// The report does not show which address a name has led to, so these are closed from the server's side.
	for _, rule := range withdrawn {
		if squid.IsPrivate(rule.Host) && !slices.ContainsFunc(now, func(r allowlist.Rule) bool { return r.Host == rule.Host }) {
			peers = append(peers, rule.Host)
		}
	}
	return p.closeConnections(ctx, api, peers)
}

var activeRequest = lazy.Regexp(`(?m)^\tremote: (\S+)\n(?:\t.*\n)*uri (\S+)`)

// refusedClients returns the address and port of each client in a report whose request an allowlist does not allow.
func refusedClients(report string, allowed allowlist.List) (clients []string) {
	for _, match := range activeRequest().FindAllStringSubmatch(report, -1) {
		if from := match[1]; !strings.HasPrefix(from, "127.") && !allowed.Includes(destinationOf(match[2])) {
			clients = append(clients, from)
		}
	}
	return clients
}

// destinationOf reads a URL, or the host and port of a tunnel. No allowlist includes the result if it cannot be read.
func destinationOf(uri string) allowlist.Rule {
	defaultPort := uint16(443)
	if scheme, rest, isURL := strings.Cut(uri, "://"); isURL {
		if uri, _, _ = strings.Cut(rest, "/"); scheme == "http" {
			defaultPort = 80
		}
	}
	rule, _ := allowlist.ParseRule(uri)
	if rule.Port == 0 {
		rule.Port = defaultPort
	}
	return rule
}

// closeConnections closes the proxy's connections with some peers, each an address with or without a port.
// Where the kernel or the image does not allow that, all of its connections are closed instead.
func (p Proxy) closeConnections(ctx context.Context, api client.APIClient, peers []string) error {
	if len(peers) == 0 || !p.Running {
		return nil
	}
	config := container.Config{Image: p.ImageID, User: "0:0", Entrypoint: append([]string{"perl", "-e", closeScript}, peers...)}
	host := container.HostConfig{PidMode: container.PidMode("container:" + p.ID), CapAdd: []string{"SYS_PTRACE", "DAC_OVERRIDE"}}
	if out, _ := helper.NewContainer(p.Project, "close").Output(ctx, api, config, host); strings.HasSuffix(out, "closed\n") {
		return nil
	}
	return p.restart(ctx, api)
}

func (p Proxy) restart(ctx context.Context, api client.APIClient) error {
	// A proxy that has been stopped must be started again, whatever happens to the caller.
	ctx = engine.Slow(context.WithoutCancel(ctx))
	_, stopErr := engine.CallOn(ctx, api.ContainerStop, p.ID, client.ContainerStopOptions{})
	details, err := engine.Inspect(ctx, api, p.ID)
	if err == nil {
		err = startProxy(ctx, api, details)
	}
	if err = errors.Join(stopErr, err); err != nil {
		return fmt.Errorf("restarting the proxy: %w", err)
	}
	return nil
}
