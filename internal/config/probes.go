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

func (r reader) readProbes(v value) {
	for _, e := range v.entries() {
		probe := Probe{Name: e.key}
		e.readKeys(keys{
			"url":     into(&probe.URL, parseProbeURL),
			"expect":  func(v value) { probe.Expect = v.text() },
			"key-env": into(&probe.KeyEnv, parseVariableName),
		})
		if probe.URL == "" {
			e.failf("a probe needs a url")
		}
		r.Probes = append(r.Probes, probe)
	}
}

// parseProbeURL does not quote a URL that it refuses, because the URL may contain a password.
func parseProbeURL(written string) (string, error) {
	written = strings.TrimSpace(written)
	parsed, err := url.Parse(written)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return "", errors.New("expected a URL that starts with http:// or https://")
	case parsed.User != nil:
		return "", errors.New("the URL contains a user or password, which a probe never sends")
	}
	return written, nil
}
