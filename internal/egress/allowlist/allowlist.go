// Package allowlist reads the list of hosts that sandboxes may reach, and explains why a request was refused.
package allowlist

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// MaxRules keeps a proxy quick, since it tries the rules one by one for each request.
const MaxRules = 500

// Rule allows one host, one address, or the subdomains of one host.
type Rule struct {
	// Host starts with "*." for subdomains.
	Host string
	// Port is zero for both 80 and 443.
	Port uint16
}

var hostName = lazy.Regexp(`^(\*\.)?([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9-]{0,62}$`)

// ParseRule reads a rule as people type or paste it.
// The result holds only a host and a port, so it is safe to write into Squid's configuration.
func ParseRule(written string) (Rule, error) {
	s := strings.TrimSpace(written)
	// Punycode would turn any of these characters into a valid name, of a host that does not exist.
	if err := text.CheckName(s); err != nil {
		return Rule{}, fmt.Errorf("the rule %w", err)
	}
	if strings.Contains(s, "://") {
		var err error
		if s, err = hostOfURL(s); err != nil {
			return Rule{}, err
		}
	}
	host, port, ok := splitPort(strings.TrimSuffix(s, "/"))
	if !ok {
		return Rule{}, fmt.Errorf("%q needs a port from 1 to 65535 after its colon", written)
	}
	rule := Rule{Port: port}
	address, err := netip.ParseAddr(host)
	if err == nil && address.Zone() == "" {
		rule.Host = address.Unmap().String()
		return rule, nil
	}
	name, wildcard := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(host), "."), "*.")
	rule.Host, _ = idna.Punycode.ToASCII(name)
	if wildcard {
		rule.Host = "*." + rule.Host
	}
	switch {
	case strings.HasPrefix(host, "."):
		return Rule{}, fmt.Errorf("%q starts with a dot: subdomains are written \"*%s\"", written, host)
	case strings.Contains(host, "/"):
		return Rule{}, fmt.Errorf("%q has a path or is a range, but a rule allows one whole host or address", written)
	case len(rule.Host) > 253 || !hostName().MatchString(rule.Host) || strings.ContainsFunc(name, isNeverInHost):
		return Rule{}, fmt.Errorf(
			`%q is not a host such as api.example.com, "*.example.org" or git.example.com:8443`, written)
	}
	return rule, nil
}

// isNeverInHost reports whether r is a space, or punctuation or a wide letter from a Chinese, Japanese or Arabic keyboard.
func isNeverInHost(r rune) bool {
	return unicode.IsSpace(r) || r >= '！' && r <= '～' || strings.ContainsRune("、。،•…", r)
}

// splitPort returns port zero if s has no port, and false if its port is not valid.
func splitPort(s string) (host string, port uint16, ok bool) {
	host, digits, err := net.SplitHostPort(s)
	if err != nil {
		return strings.Trim(s, "[]"), 0, true
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	return host, uint16(number), err == nil && number != 0
}

// hostOfURL refuses a URL with a path, because the rule would allow more than it seems to.
// Its errors do not quote the URL, which could hold a token.
func hostOfURL(s string) (string, error) {
	parsed, err := url.Parse(s)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return "", errors.New("a rule is a host, or an http or https URL with nothing after the host")
	case parsed.User != nil || strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "":
		return "", fmt.Errorf("the URL has a path or a user, but a rule allows a whole host: write %q", parsed.Host)
	}
	return parsed.Host, nil
}

func (r Rule) String() string {
	if r.Port == 0 {
		return r.Host
	}
	return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
}

// Ports lists the ports that the rule allows.
func (r Rule) Ports() []int {
	if r.Port == 0 {
		return []int{80, 443}
	}
	return []int{int(r.Port)}
}

func (r Rule) covers(host string) bool {
	if suffix, wildcard := strings.CutPrefix(r.Host, "*"); wildcard {
		return strings.HasSuffix(host, suffix)
	}
	return host == r.Host
}

// List is an allowlist. An empty list allows nothing, and nil stands for no allowlist at all.
type List []Rule

// String returns the same text for the same rules in any order.
func (l List) String() string { return strings.Join(l.Rules(), ", ") }

// Describe is like String, but returns "nothing" for an empty list.
func (l List) Describe() string { return cmp.Or(l.String(), "nothing") }

// Rules returns the rules as text, sorted and without duplicates. It returns nil only for a nil list.
func (l List) Rules() []string {
	if l == nil {
		return nil
	}
	rules := make([]string, len(l))
	for i, rule := range l {
		rules[i] = rule.String()
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

// Includes reports whether the list already allows all that a rule allows.
func (l List) Includes(rule Rule) bool {
	for _, port := range rule.Ports() {
		if !slices.ContainsFunc(l, func(r Rule) bool { return r.covers(rule.Host) && slices.Contains(r.Ports(), port) }) {
			return false
		}
	}
	return true
}

// Lacks returns those of some rules that the list does not include.
func (l List) Lacks(rules List) List { return slices.DeleteFunc(slices.Clone(rules), l.Includes) }

// ParseRules reads what Rules wrote, as ParseList does.
func ParseRules(rules []string) List { return ParseList(strings.Join(rules, ", ")) }

// ParseList reads what String wrote. It skips any rule that is not valid.
func ParseList(s string) List {
	list := List{}
	for written := range strings.SplitSeq(s, ", ") {
		if rule, err := ParseRule(written); err == nil {
			list = append(list, rule)
		}
	}
	return list
}

// WhyRefused explains a request that the proxy refused.
func (l List) WhyRefused(host string, port int) string {
	_, addressErr := netip.ParseAddr(host)
	switch {
	case l == nil:
		return "it is an address of the proxy itself, or of another sandbox"
	case slices.ContainsFunc(l, func(r Rule) bool { return r.covers(host) && slices.Contains(r.Ports(), port) }):
		return ReasonPrivate
	case slices.ContainsFunc(l, func(r Rule) bool { return r.covers(host) }):
		return "the port is not allowed"
	case addressErr == nil:
		return "a raw address that is not on the allowlist"
	}
	return "not on the allowlist"
}

// ReasonPrivate is the only reason for which adding the host to the allowlist does not help.
// Stored refusals are compared with this text, so it must not change.
const ReasonPrivate = "it resolves to a private address that is not listed itself"

// ByRole has the allowlist of each role that has its own, and under "" that of all other sandboxes.
type ByRole map[string]List

// For returns the allowlist of a sandbox with this role.
func (lists ByRole) For(role string) List {
	if list, ok := lists[role]; ok {
		return list
	}
	return lists[""]
}
