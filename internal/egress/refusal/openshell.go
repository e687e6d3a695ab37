package refusal

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// OpenShell counts the refusals in a supervisor's log, or in the output of "openshell logs".
type OpenShell struct {
	tally Tally
	// lookups holds the latest refused DNS query for each host, which is not counted yet.
	// One attempt can log a refused query and then a refused connection. Only the connection counts then.
	lookups map[string]Refusal
}

// NewOpenShell returns a counter that has read no lines.
func NewOpenShell() *OpenShell { return &OpenShell{tally: Tally{}, lookups: map[string]Refusal{}} }

// A refusal belongs to the same attempt as a refused DNS query if it follows the query within these times.
const (
	connectionFollowsWithin = 5 * time.Second
	// A resolver asks for IPv4 and IPv6 addresses at almost the same moment.
	queryFollowsWithin = 100 * time.Millisecond
)

var (
	// decision captures a line's prefix, its action, ALLOWED or DENIED, the target, and the rest.
	decision = lazy.Regexp(`^(.*?)\b(?:NET|HTTP):([A-Z]+) \[[A-Z]+\] (ALLOWED|DENIED) ` +
		`([^\[]*(?:\[[0-9a-fA-F:.]+\][^\[]*)?)(.*)$`)
	unixTime  = lazy.Regexp(`\[(\d{1,11})\.(\d{3})\]`)
	isoTime   = lazy.Regexp(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)`)
	processID = lazy.Regexp(`\(\d+\)$`)
)

// Add reads one line.
func (o *OpenShell) Add(line string) {
	r, ok := parseOpenShell(line)
	if !ok {
		return
	}
	lookup, pending := o.lookups[r.Host]
	delete(o.lookups, r.Host)
	sameAttempt := connectionFollowsWithin
	if r.Port == 0 {
		sameAttempt = queryFollowsWithin
	}
	if pending && r.LastAt.Sub(lookup.LastAt) > sameAttempt {
		o.tally.Add(lookup)
	}
	if r.Port == 0 && len(o.lookups) < maxKinds {
		o.lookups[r.Host] = r
	} else {
		o.tally.Add(r)
	}
}

// List returns the refusals, most frequent first.
func (o *OpenShell) List(sandbox string) []Refusal {
	for host, lookup := range o.lookups {
		o.tally.Add(lookup)
		delete(o.lookups, host)
	}
	return o.tally.List(sandbox)
}

func parseOpenShell(line string) (Refusal, bool) {
	match := decision().FindStringSubmatch(ansi.Strip(line))
	if match == nil || match[3] != "DENIED" {
		return Refusal{}, false
	}
	// The reason is last, and may itself hold brackets and arrows.
	_, reason, _ := strings.Cut(match[5], "[reason:")
	r := Refusal{Count: 1, LastAt: timeIn(match[1])}
	r.Reason = cmp.Or(strings.TrimSuffix(strings.TrimSpace(reason), "]"), "no policy allows it")
	target := match[4]
	if program, rest, named := strings.Cut(target, " -> "); named {
		r.Program, target = processID().ReplaceAllString(program, ""), rest
	}
	words := strings.Fields(target)
	// A reason that starts with policy_dns_upstream is a failure of the resolver, not a refusal.
	if len(words) == 0 || strings.HasPrefix(reason, "policy_dns_upstream") {
		return Refusal{}, false
	}
	r.Host, r.Port = endpoint(words[len(words)-1])
	return r, r.Host != ""
}

// endpoint returns the host and port of a target. It drops a URL's path and query, which may hold tokens.
func endpoint(target string) (host string, port int) {
	parsed, err := url.Parse(target)
	if err == nil && parsed.Host != "" {
		defaultPort := "443"
		if parsed.Scheme == "http" {
			defaultPort = "80"
		}
		target = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort))
	}
	host, digits, err := net.SplitHostPort(target)
	if err != nil {
		host = target
	}
	number, _ := strconv.ParseUint(digits, 10, 16)
	return strings.ToLower(strings.TrimSuffix(host, ".")), int(number)
}

func timeIn(prefix string) time.Time {
	if match := unixTime().FindStringSubmatch(prefix); match != nil {
		milliseconds, _ := strconv.ParseInt(match[1]+match[2], 10, 64)
		return time.UnixMilli(milliseconds)
	}
	at, _ := time.Parse(time.RFC3339Nano, isoTime().FindString(prefix))
	return at
}
