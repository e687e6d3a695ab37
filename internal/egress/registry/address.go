package registry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

// webAddress is more tolerant than net/url, which refuses a password with a space or a variable in it.
var webAddress = lazy.Regexp(`^(?i:https?)://(?:[^/?#]*@)?([^/?#@]*)(.*)$`)

// hostOf returns the host of a URL, with its port. Its errors never quote the URL.
func hostOf(address string) (string, error) {
	parts := webAddress().FindStringSubmatch(strings.TrimSpace(address))
	switch {
	case strings.HasPrefix(address, "${") || parts != nil && strings.Contains(parts[1], "${"):
		return "", errors.New("its host comes from an environment variable that is not set, or is not in sandboxes.env")
	case parts == nil:
		return "", errors.New("it is not an http or https address")
	case strings.Contains(strings.ReplaceAll(parts[2], "/@", ""), "@"):
		// The supposed host is the first part of a password. In a path, "@" only ever starts the name of a scope.
		return "", errors.New(`its password has a "/", "?" or "#" that is not escaped`)
	}
	return parts[1], nil
}

// urlOf returns a URL for which ruleFor gives the rule.
func urlOf(rule allowlist.Rule) string {
	return "https://" + net.JoinHostPort(rule.Host, strconv.Itoa(slices.Max(rule.Ports()))) + "/"
}

// ruleFor returns the rule that lets a sandbox reach a URL.
func ruleFor(address string) (allowlist.Rule, error) {
	host, err := hostOf(address)
	if err != nil {
		return allowlist.Rule{}, err
	}
	rule, err := allowlist.ParseRule(host)
	if err != nil || strings.Contains(rule.Host, "*") {
		return allowlist.Rule{}, errors.New("its host is not valid")
	}
	if rule.Port == 80 || rule.Port == 443 {
		rule.Port = 0
	}
	ip, notIP := netip.ParseAddr(rule.Host)
	switch {
	case strings.HasSuffix("."+rule.Host, ".localhost") || ip.IsLoopback():
		return allowlist.Rule{}, fmt.Errorf("in a sandbox, %s is the sandbox itself. This machine is called host.docker.internal there", rule)
	case notIP == nil && !ip.IsGlobalUnicast():
		// A repository's file must not open the way to a cloud's metadata service.
		return allowlist.Rule{}, fmt.Errorf("%s is a reserved address, which is allowed only if you name it yourself", rule)
	}
	return rule, nil
}

const lookupTimeout = 3 * time.Second

// sharedRange is used by VPNs and carriers. The proxy treats it as private.
var sharedRange = netip.MustParsePrefix("100.64.0.0/10")

// lookUp is a variable so that the tests need no DNS server.
var lookUp = net.DefaultResolver.LookupNetIP

// AddPrivateAddresses adds the private addresses that the hosts have on this machine's network.
// The proxy refuses to connect to those unless they are listed too, and a company's mirror often has one.
func (a *Answer) AddPrivateAddresses(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, host := range slices.Clone(a.Hosts) {
		// A name that this machine cannot resolve may still work at the proxy.
		addresses, _ := lookUp(ctx, "ip", host.Rule.Host)
		for _, address := range addresses {
			if address = address.Unmap().WithZone(""); address.IsPrivate() || sharedRange.Contains(address) {
				a.addRule("the private address of "+host.Rule.Host, allowlist.Rule{Host: address.String(), Port: host.Rule.Port})
			}
		}
	}
}
