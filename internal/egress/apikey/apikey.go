// Package apikey describes the keys that the proxy puts into requests, and the placeholders that sandboxes get instead.
package apikey

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
)

const (
	// MaxKeys keeps the proxy's certificate, which names all their hosts, small enough for every TLS library.
	MaxKeys = 20
	// MaxHosts does the same for the hosts of one key.
	MaxHosts = 20
	// MinLength is the shortest value that is looked for inside other text. A made-up key such as "test" would be everywhere.
	MinLength = 8
	// maxValueBytes leaves room for a large signed token, and is below what web servers accept in a header.
	maxValueBytes = 8000
)

// Key says where the value of one environment variable may be sent, and how. It does not have that value.
type Key struct {
	// Name is the name of the variable.
	Name string
	// Hosts have no wildcards. A port of zero means 443.
	Hosts allowlist.List
	Forms []Form
}

// Form is one way to write a key into a request.
type Form struct {
	Header string
	Prefix string `json:",omitempty"`
	// BasicUser is set if the key is this user's password in HTTP basic authentication.
	BasicUser string `json:",omitempty"`
}

// Write returns the header's value for a key.
func (f Form) Write(key string) string {
	if f.BasicUser != "" {
		return basic(f.BasicUser, key)
	}
	return f.Prefix + key
}

// Spellings lists the values of the header in which the proxy recognises a placeholder.
func (f Form) Spellings(placeholder string) []string {
	spellings := []string{f.Write(placeholder)}
	if f.BasicUser != "" {
		// These are the usual ways to write a token into the URL of a git repository.
		return append(spellings, basic(placeholder, ""), basic(placeholder, "x-oauth-basic"), basic("oauth2", placeholder), basic("git", placeholder))
	}
	if lower := strings.ToLower(f.Prefix); lower != f.Prefix {
		return append(spellings, lower+placeholder)
	}
	return spellings
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// GitUser is the user name under which git sends the key, or empty if git does not use it.
func (k Key) GitUser() string {
	if i := slices.IndexFunc(k.Forms, func(f Form) bool { return f.BasicUser != "" }); i >= 0 {
		return k.Forms[i].BasicUser
	}
	return ""
}

// Port is the port on which one of a key's hosts gets it.
func Port(host allowlist.Rule) uint16 {
	if host.Port == 0 {
		return 443
	}
	return host.Port
}

// Reachable reports whether an allowlist lets a sandbox reach one of the key's hosts.
func (k Key) Reachable(allowed allowlist.List) bool {
	return allowed == nil || slices.ContainsFunc(k.Hosts, func(host allowlist.Rule) bool {
		return allowed.Includes(allowlist.Rule{Host: host.Host, Port: Port(host)})
	})
}

// Names lists the variables of some keys.
func Names(keys []Key) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	return names
}

const placeholderPrefix = "harness-placeholder-"

// NewPlaceholder returns a value that stands for one key in one sandbox.
func NewPlaceholder() string { return placeholderPrefix + rand.Text() }

var placeholderPattern = lazy.Regexp(`^` + placeholderPrefix + `[A-Z2-7]{26}$`)

// IsPlaceholder reports whether a value has the form that NewPlaceholder gives it.
func IsPlaceholder(value string) bool { return placeholderPattern().MatchString(value) }

// ParseValue returns a key without the spaces and line breaks that came along when it was copied. Errors do not quote it.
func ParseValue(written string) (string, error) {
	value := strings.TrimSpace(strings.TrimPrefix(written, "\ufeff"))
	switch {
	case len(value) > maxValueBytes:
		return "", fmt.Errorf("its value is longer than %d bytes", maxValueBytes)
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", errors.New("its value has a line break, or another character that cannot be sent in a header")
	}
	return value, nil
}

// ParseHost reads one of a key's hosts.
func ParseHost(written string) (allowlist.Rule, error) {
	host, err := allowlist.ParseRule(written)
	switch {
	case err != nil:
		return host, err
	case strings.HasPrefix(host.Host, "*"):
		return host, fmt.Errorf("%q is a wildcard, but a key goes only to hosts that are named in full", written)
	case host.Port == 80 || strings.HasPrefix(strings.ToLower(strings.TrimSpace(written)), "http://"):
		return host, fmt.Errorf("%q is not encrypted, and a key is sent only over TLS", written)
	case host.Port == 443:
		host.Port = 0
	}
	return host, nil
}

var (
	headerName = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	// The proxy writes these headers itself, or they say where a request goes and where it ends.
	reservedHeader = lazy.Regexp(
		`(?i)^(all|other|host|via|te|trailer|upgrade|connection|keep-alive|user-agent|x-forwarded-for|content-length|transfer-encoding|proxy-.*)$`)
	prefixPattern = lazy.Regexp(`^([A-Za-z0-9][A-Za-z0-9 =_.:-]{0,63})?$`)
	oneWord       = lazy.Regexp(`^[A-Za-z]+$`)
)

// ParseHeader reads the name of the header that carries a key.
func ParseHeader(written string) (string, error) {
	name := strings.TrimSuffix(strings.TrimSpace(written), ":")
	switch {
	case !headerName().MatchString(name):
		return "", errors.New("expected only the name of a header, such as Authorization or X-Api-Key")
	case reservedHeader().MatchString(name):
		return "", fmt.Errorf("the header %s cannot carry a key", name)
	}
	return name, nil
}

// ParsePrefix reads what comes before a key in its header. YAML drops the space after an unquoted word, so it is put back.
func ParsePrefix(written string) (string, error) {
	if oneWord().MatchString(written) {
		return written + " ", nil
	}
	if !prefixPattern().MatchString(written) {
		return "", errors.New(`expected a few letters, digits, spaces and = _ . : -, such as "Bearer "`)
	}
	return written, nil
}
