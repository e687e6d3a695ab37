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
	// pool is where sandboxes' networks get their addresses. The engine's own pools end at 30 networks.
	pool = "10.213.0.0/16"
)

// inside are the addresses that an allowed name may not lead to.
var inside = []string{
	"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3",
	"::1/128", "fc00::/7", "fe80::/10",
}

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

// squidConfig matches names by pattern and gives each port its own list, because Squid dies on domain rules that overlap.
// A name is resolved only once it has matched, so a refused one never reaches a DNS server; -n stops reverse lookups.
func squidConfig(policy allowlist.List) string {
	var config strings.Builder
	fmt.Fprintf(&config, squidSettings, proxyPort, refusal.SquidFormat, pool)
	var listed []netip.Addr
	var ports []uint16
	policy = allowlist.ParseList(policy.String())
	for _, rule := range policy {
		pattern := regexp.QuoteMeta(rule.Host)
		if address, err := netip.ParseAddr(rule.Host); err == nil {
			listed, pattern = append(listed, address), `\[?`+pattern+`\]?`
		} else if suffix, wildcard := strings.CutPrefix(pattern, `\*`); wildcard {
			pattern = ".+" + suffix
		}
		if !slices.Contains(ports, rule.Port) {
			ports = append(ports, rule.Port)
			fmt.Fprintf(&config, "acl ports_%d port %s\n", rule.Port, strings.Trim(fmt.Sprint(rule.Ports()), "[]"))
		}
		fmt.Fprintf(&config, "acl hosts_%d dstdom_regex -n ^%s$\n", rule.Port, pattern)
	}
	for _, block := range inside {
		for _, rest := range without(netip.MustParsePrefix(block), listed) {
			fmt.Fprintf(&config, "acl inside dst %s\n", rest)
		}
	}
	for _, port := range ports {
		fmt.Fprintf(&config, "http_access allow hosts_%d ports_%[1]d !inside !other_sandboxes\n", port)
	}
	return config.String() + "http_access deny all\n"
}

// without cuts addresses out of a block. Allowing them beside it would not do:
// Squid matches a name if any one of its addresses matches.
func without(block netip.Prefix, addresses []netip.Addr) []netip.Prefix {
	switch {
	case !slices.ContainsFunc(addresses, block.Contains):
		return []netip.Prefix{block}
	case block.IsSingleIP():
		return nil
	}
	bytes := block.Addr().AsSlice()
	bytes[block.Bits()/8] |= 0x80 >> (block.Bits() % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return append(without(netip.PrefixFrom(block.Addr(), block.Bits()+1), addresses), without(netip.PrefixFrom(upper, block.Bits()+1), addresses)...)
}
