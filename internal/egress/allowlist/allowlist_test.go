package allowlist

import (
	"regexp"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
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
		rule, err := ParseRule(typed)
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
		"a.com\nhttp_access allow all": "control character",
		"“example.org”":                "typographic quotes",
		"example.org\u200b":            "invisible character",
		"example．org":                  "not a host",
	} {
		_, err := ParseRule(typed)
		assert.Check(t, is.ErrorContains(err, cause), typed)
	}
}

func FuzzRuleAddsNoDirective(f *testing.F) {
	for _, seed := range []string{"*.example.org:8443", "a\nb", "fe80::1%a b", "\"x\""} {
		f.Add(seed)
	}
	plain := regexp.MustCompile(`^(\*\.)?[a-z0-9_.:-]+$`)
	f.Fuzz(func(t *testing.T, typed string) {
		if rule, err := ParseRule(typed); err == nil {
			assert.Assert(t, plain.MatchString(rule.Host), rule.Host)
			assert.DeepEqual(t, ParseList(rule.String()), List{rule})
		}
	})
}

func TestListIsSortedWithoutDuplicates(t *testing.T) {
	assert.Equal(t, ParseList("b.example, not a host, a.example, b.example").Describe(), "a.example, b.example")
	assert.Equal(t, List{}.Describe(), "nothing")
	assert.Assert(t, List(nil).Rules() == nil)
}

func TestWhyRefused(t *testing.T) {
	list := ParseList("*.example.org")
	assert.Equal(t, list.WhyRefused("a.example.org", 443), ReasonPrivate)
	assert.Equal(t, list.WhyRefused("a.example.org", 22), "the port is not allowed")
	assert.Equal(t, list.WhyRefused("example.org", 443), "not on the allowlist")
	assert.Equal(t, list.WhyRefused("203.0.113.7", 443), "a raw address that is not on the allowlist")
}
