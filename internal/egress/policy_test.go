package egress

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

func TestRulesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		" API.Example.com. ":       "api.example.com",
		"https://api.example.com/": "api.example.com",
		"http://*.example.org:81":  "*.example.org:81",
		"bücher.example":           "xn--bcher-kva.example",
		"[2001:DB8::1]:22":         "[2001:db8::1]:22",
		"203.0.113.7":              "203.0.113.7",
	} {
		rule, err := allowlist.ParseRule(typed)
		assert.Check(t, err)
		assert.Check(t, is.Equal(rule.String(), want))
	}
	for typed, cause := range map[string]string{
		"https://github.com/acme/shop": `write "github.com"`,
		".example.org":                 `"*.example.org"`,
		"10.0.0.0/8":                   "range",
		"example.com:0":                "port",
		"*":                            "not a host",
		"*.1":                          "not a host",
		"a.*.com":                      "not a host",
		"a.com\nhttp_access allow all": "not a host",
	} {
		_, err := allowlist.ParseRule(typed)
		assert.Check(t, is.ErrorContains(err, cause), typed)
	}
}

func TestOnlyAListedAddressIsLetInside(t *testing.T) {
	config := squidConfig(allowlist.ParseList("192.168.1.7:8443, a.example.com"))
	blocked := func(address string) bool {
		for _, match := range regexp.MustCompile(`acl inside dst (\S+)`).FindAllStringSubmatch(config, -1) {
			if netip.MustParsePrefix(match[1]).Contains(netip.MustParseAddr(address)) {
				return true
			}
		}
		return false
	}
	for _, address := range strings.Fields("127.0.0.1 169.254.169.254 10.1.2.3 172.17.0.1 192.168.1.6 192.168.1.8 ::1 fe80::1 fd00::1") {
		assert.Check(t, blocked(address), address)
	}
	assert.Check(t, !blocked("192.168.1.7") && !blocked("203.0.113.7"))
	assert.Check(t, !strings.Contains(squidConfig(allowlist.List{}), "http_access allow"))
}

func FuzzRuleAddsNoDirective(f *testing.F) {
	for _, seed := range []string{"*.example.org:8443", "a\nb", "fe80::1%a b", "\"x\""} {
		f.Add(seed)
	}
	plain := regexp.MustCompile(`^(\*\.)?[a-z0-9_.:-]+$`)
	f.Fuzz(func(t *testing.T, typed string) {
		if rule, err := allowlist.ParseRule(typed); err == nil {
			assert.Assert(t, plain.MatchString(rule.Host), rule.Host)
			assert.DeepEqual(t, allowlist.ParseList(rule.String()), allowlist.List{rule})
		}
	})
}
