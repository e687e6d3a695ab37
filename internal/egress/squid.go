package egress

import (
	_ "embed"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
)

// Dockerfile builds the proxy's image.
//
//go:embed proxy.Dockerfile
var Dockerfile string

const (
	proxyPort = 3128
	// subnetPool is the range from which closed networks get their subnets.
	// The engine's default pools have room for only 30 networks.
	subnetPool = "10.213.0.0/16"
)

// privateRanges are the addresses that an allowed host name must not resolve to.
var privateRanges = []string{
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16",
	"172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3",
	"::1/128", "fc00::/7", "fe80::/10",
}

// squidSettings is part of the digest in a proxy's name, so any change to it, even to a comment, starts new proxies.
const squidSettings = `http_port %d
pid_filename none
netdb_filename none
coredump_dir none
visible_hostname harness-proxy
pinger_enable off
cache deny all
cache_mem 0 MB
memory_pools off
max_filedescriptors 16384
shutdown_lifetime 0 seconds
# By default a tunnel is cut after 15 silent minutes, which a model may spend on one answer.
read_timeout 1 day
forwarded_for delete
# The defaults of these two make Squid look up the name of each client.
url_rewrite_extras "%%>a"
store_id_extras "%%>a"
read_ahead_gap 256 KB
cache_log /dev/stderr
logformat refusals %s
acl refused http_status 403
access_log stdio:/dev/stdout logformat=refusals refused
acl sandboxes src %s
acl other_sandboxes dst %[3]s
http_access deny !sandboxes
http_access deny manager
`

// squidConfig returns the configuration that enforces an allowlist.
//
// Host names are matched by regular expressions, with a list for each port, because Squid exits if domain rules overlap.
// Squid resolves a name only after it has matched, so a refused name never reaches a DNS server.
// The flag -n turns off reverse lookups.
func squidConfig(list allowlist.List) string {
	var config strings.Builder
	fmt.Fprintf(&config, squidSettings, proxyPort, refusal.SquidFormat, subnetPool)
	var allowedAddresses []netip.Addr
	var ports []uint16
	// This sorts the rules and drops duplicates, so that equal allowlists give equal configurations.
	list = allowlist.ParseList(list.String())
	for _, rule := range list {
		pattern := regexp.QuoteMeta(rule.Host)
		if address, err := netip.ParseAddr(rule.Host); err == nil {
			allowedAddresses, pattern = append(allowedAddresses, address), `\[?`+pattern+`\]?`
		} else if suffix, wildcard := strings.CutPrefix(pattern, `\*`); wildcard {
			pattern = ".+" + suffix
		}
		if !slices.Contains(ports, rule.Port) {
			ports = append(ports, rule.Port)
			fmt.Fprintf(&config, "acl ports_%d port %s\n", rule.Port, strings.Trim(fmt.Sprint(rule.Ports()), "[]"))
		}
		fmt.Fprintf(&config, "acl hosts_%d dstdom_regex -n ^%s$\n", rule.Port, pattern)
	}
	for _, block := range privateRanges {
		for _, rest := range excludeAddresses(netip.MustParsePrefix(block), allowedAddresses) {
			fmt.Fprintf(&config, "acl inside dst %s\n", rest)
		}
	}
	for _, port := range ports {
		fmt.Fprintf(&config, "http_access allow hosts_%d ports_%[1]d !inside !other_sandboxes\n", port)
	}
	return config.String() + "http_access deny all\n"
}

// excludeAddresses returns the smaller blocks that cover a block except for some addresses.
// A separate rule that allows those addresses would be unsafe, because Squid matches a name if any of its addresses does.
func excludeAddresses(block netip.Prefix, addresses []netip.Addr) []netip.Prefix {
	switch {
	case !slices.ContainsFunc(addresses, block.Contains):
		return []netip.Prefix{block}
	case block.IsSingleIP():
		return nil
	}
	bytes := block.Addr().AsSlice()
	bytes[block.Bits()/8] |= 0x80 >> (block.Bits() % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	lowerHalf, upperHalf := netip.PrefixFrom(block.Addr(), block.Bits()+1), netip.PrefixFrom(upper, block.Bits()+1)
	return append(excludeAddresses(lowerHalf, addresses), excludeAddresses(upperHalf, addresses)...)
}
