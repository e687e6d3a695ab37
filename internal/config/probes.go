package config

import (
	"errors"
	"net/url"
	"strings"
)

// Probe is the health URL of a service, which the doctor checks.
type Probe struct {
	Name string
	URL  string
	// Expect is text that the body of the response must contain.
	Expect string
	// KeyEnv is the name of the environment variable that has the service's key.
	KeyEnv string
}

func (c *Config) readProbes(v value) {
	for _, e := range v.entries() {
		p := Probe{Name: e.key}
		e.value.read(keys{
			"url":     into(&p.URL, parseURL),
			"expect":  into(&p.Expect, verbatim),
			"key-env": into(&p.KeyEnv, parseVariableName),
		})
		if p.URL == "" {
			e.value.failf("a probe needs a url")
		}
		c.Probes = append(c.Probes, p)
	}
}

func parseURL(s string) (string, error) {
	s = strings.TrimSpace(s)
	parsed, err := url.Parse(s)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return "", errors.New("expected a URL that starts with http:// or https://")
	case parsed.User != nil:
		return "", errors.New("the URL holds a user or password, which a probe never sends")
	}
	return s, nil
}
