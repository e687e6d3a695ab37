// Package egress gives a sandbox a closed network of its own, whose one way out is a Squid proxy with an allow-list.
//
// A proxy serves every sandbox of a project that has the same policy, and is never reconfigured:
// a new policy gets a new proxy.
package egress

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// MaxRules keeps Squid's configuration within what one environment variable can hold.
const MaxRules = 500

// Rule allows one host, one address, or the subdomains of one host.
type Rule struct {
	// Host starts with "*." for subdomains.
	Host string
	// Port is zero for both 80 and 443.
	Port uint16
}

var hostName = regexp.MustCompile(`^(\*\.)?([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9-]{0,62}$`)

// ParseRule reads a rule as people type or paste it. What it returns holds nothing but a host and a port.
func ParseRule(written string) (Rule, error) {
	s := strings.TrimSpace(written)
	if strings.Contains(s, "://") {
		var err error
		if s, err = hostOfURL(s); err != nil {
			return Rule{}, err
		}
	}
	var rule Rule
	host, port, err := net.SplitHostPort(strings.TrimSuffix(s, "/"))
	if err != nil {
		host = strings.Trim(strings.TrimSuffix(s, "/"), "[]")
	} else if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return rule, fmt.Errorf("%q has no port from 1 to 65535 after its colon", written)
	} else {
		rule.Port = uint16(n)
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		rule.Host = address.Unmap().String()
		return rule, nil
	}
	name, wildcard := strings.CutPrefix(strings.TrimSuffix(strings.ToLower(host), "."), "*.")
	if rule.Host, _ = idna.Punycode.ToASCII(name); wildcard {
		rule.Host = "*." + rule.Host
	}
	switch {
	case strings.HasPrefix(host, "."):
		return Rule{}, fmt.Errorf("%q starts with a dot: subdomains are written \"*%s\"", written, host)
	case strings.Contains(host, "/"):
		return Rule{}, fmt.Errorf("%q has a path or is a range, but a rule allows one whole host or address", written)
	case len(rule.Host) > 253 || !hostName.MatchString(rule.Host) || strings.ContainsFunc(name, unicode.IsSpace):
		return Rule{}, fmt.Errorf("%q is not a host such as api.example.com, \"*.example.org\" or git.example.com:8443", written)
	}
	return rule, nil
}

// hostOfURL refuses a path, which would suggest that less is allowed than is. Its errors quote nothing that could be a token.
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

// ports lists those that the rule allows.
func (r Rule) ports() []int {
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

// Policy is an allow-list. An empty one allows nothing.
type Policy []Rule

// String is the same for any order of the same rules.
func (p Policy) String() string { return strings.Join(p.Rules(), ", ") }

// Describe is String for people.
func (p Policy) Describe() string { return cmp.Or(p.String(), "nothing") }

// Rules lists them in order, each once. It is nil only of a nil policy.
func (p Policy) Rules() []string {
	if p == nil {
		return nil
	}
	rules := make([]string, len(p))
	for i, rule := range p {
		rules[i] = rule.String()
	}
	slices.Sort(rules)
	return slices.Compact(rules)
}

// ParsePolicy reads what String wrote.
func ParsePolicy(s string) Policy {
	policy := Policy{}
	for written := range strings.SplitSeq(s, ", ") {
		if rule, err := ParseRule(written); err == nil {
			policy = append(policy, rule)
		}
	}
	return policy
}

// whyRefused explains a request that the proxy refused.
func (p Policy) whyRefused(host string, port int) string {
	_, notAddress := netip.ParseAddr(host)
	switch {
	case slices.ContainsFunc(p, func(r Rule) bool { return r.covers(host) && slices.Contains(r.ports(), port) }):
		return reasonPrivate
	case slices.ContainsFunc(p, func(r Rule) bool { return r.covers(host) }):
		return "the port is not allowed"
	case notAddress == nil:
		return "a raw address that is not on the allow-list"
	}
	return "not on the allow-list"
}

// reasonPrivate is the one refusal that listing the host does not mend.
const reasonPrivate = "it resolves to a private address that is not listed itself"

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}
