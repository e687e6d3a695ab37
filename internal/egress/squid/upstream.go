package squid

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

// Upstream is a company's proxy, through which ours reaches the internet. The zero Upstream means that there is none.
type Upstream struct {
	Host string
	Port uint16
	User string `json:",omitempty"`
	// Password is never stored with the other settings.
	Password string `json:"-"`
	// PasswordFingerprint is set whenever there is a password, even if this process does not know it.
	PasswordFingerprint string `json:",omitempty"`
	// PasswordVariable names the environment variable that has the password.
	PasswordVariable string `json:"-"`
	// Except lists the hosts, with their subdomains, and the address ranges that are reached directly.
	Except []string `json:",omitempty"`
}

var passwordVariable = lazy.Regexp(`:\$(?:\{(\w+)\}|(\w+))@`)

// ParseUpstream reads a URL whose password may be written ${VARIABLE}. Its errors do not quote the URL.
func ParseUpstream(written string) (Upstream, error) {
	var u Upstream
	written = strings.TrimSpace(written)
	if match := passwordVariable().FindStringSubmatch(written); match != nil {
		u.PasswordVariable, written = match[1]+match[2], strings.Replace(written, match[0], "@", 1)
	}
	if !strings.Contains(written, "://") {
		written = "http://" + written
	}
	// A Windows domain comes before a backslash in a user's name.
	address, err := url.Parse(strings.ReplaceAll(written, `\`, "%5C"))
	if err != nil || strings.Trim(address.Path, "/") != "" {
		return Upstream{}, errors.New("expected a URL such as http://proxy.example.com:3128 or http://USER:${VARIABLE}@proxy.example.com:3128")
	}
	if address.Scheme != "http" {
		return Upstream{}, fmt.Errorf("only a proxy whose URL starts with http:// can be used, and this one starts with %s://", address.Scheme)
	}
	rule, err := allowlist.ParseRule(net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "80")))
	if err != nil || strings.HasPrefix(rule.Host, "*") {
		return Upstream{}, errors.New("the proxy's host or port is not valid")
	}
	u.Host, u.Port, u.User = rule.Host, rule.Port, address.User.Username()
	password, _ := address.User.Password()
	u.SetPassword(password)
	// Squid takes such names for orders to pass on other credentials.
	if strings.HasPrefix(u.User, "*") || strings.HasPrefix(u.User, "NEGOTIATE") || u.User == "" && u.Password+u.PasswordVariable != "" {
		return Upstream{}, errors.New("the user's name is missing, or starts with * or NEGOTIATE")
	}
	return u, nil
}

// SetPassword sets the password together with its fingerprint.
func (u *Upstream) SetPassword(password string) {
	if u.Password = password; password != "" {
		u.PasswordFingerprint = Digest(u.String(), password)
	}
}

func (u Upstream) identity() string { return u.String() + " " + u.PasswordFingerprint }

// maxLoginBytes keeps the line with the login below the length at which Squid cuts a word short.
const maxLoginBytes = 600

// Check refuses an upstream proxy that cannot be written into Squid's configuration.
func (u Upstream) Check() error {
	if login := u.User + u.Password; len(login) > maxLoginBytes || strings.ContainsFunc(login, unicode.IsControl) {
		return fmt.Errorf("the user and the password of the upstream proxy are longer than %d bytes, or have a control character", maxLoginBytes)
	}
	return nil
}

// String leaves out the password.
func (u Upstream) String() string {
	if u.Host == "" {
		return ""
	}
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port)))}
	if u.User != "" {
		address.User = url.User(u.User)
	}
	return address.String()
}

// ParseExceptions reads a value of NO_PROXY. Programs differ in what it may have, so anything else is skipped.
func ParseExceptions(noProxy string) []string {
	var except []string
	for _, item := range strings.FieldsFunc(noProxy, func(r rune) bool { return r == ',' || r == ' ' }) {
		if block, err := netip.ParsePrefix(item); err == nil {
			except = append(except, block.Masked().String())
		} else if rule, err := allowlist.ParseRule(strings.TrimLeft(item, "*.")); err == nil {
			except = append(except, rule.Host)
		}
	}
	return except
}
