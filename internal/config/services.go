package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// MaxServices is as many as a sandbox's network has addresses for.
const MaxServices = 10

// Service is a container that is started beside each sandbox, such as a database.
type Service struct {
	// Name is its host name.
	Name string
	// Image is the name of one of the project's images, or any image reference.
	Image string
	// Env is a list of NAME=VALUE.
	Env []string
	// Command and User are the image's own if they are empty.
	Command []string
	User    string
	// Ready is a command that succeeds in the service once it can be used.
	Ready        []string
	ReadyTimeout time.Duration
	// Limits override the project's.
	Limits Limits
}

// ServicesFor lists the services of a sandbox with this role.
func (c *Config) ServicesFor(role string) []Service {
	names := c.Sandboxes.ProfileFor(role).Services
	return slices.DeleteFunc(slices.Clone(c.Services), func(s Service) bool { return names != nil && !slices.Contains(names, s.Name) })
}

func (r reader) readServices(v value) {
	hostName := regexp.MustCompile(`^[a-z]([a-z0-9_-]{0,38}[a-z0-9])?$`)
	for _, e := range v.entries() {
		e.checkKey(text.CheckName)
		if !hostName.MatchString(e.key) || e.key == "localhost" {
			e.failf("a service's name is its host name: up to 40 lower-case letters, digits, - and _, starting with a letter, and not localhost")
		}
		r.Services = append(r.Services, r.readService(e))
	}
	if len(r.Services) > MaxServices {
		v.failf("there are more than %d services", MaxServices)
	}
}

func (r reader) readService(e entry) Service {
	s := Service{Name: e.key, ReadyTimeout: time.Minute}
	e.readKeys(keys{
		"image":         into(&s.Image, ParseImage),
		"env":           func(v value) { s.Env = readServiceEnv(v) },
		"command":       func(v value) { s.Command = readCommand(v) },
		"user":          into(&s.User, r.parsers.User),
		"ready":         func(v value) { s.Ready = readReady(v) },
		"ready-timeout": into(&s.ReadyTimeout, parsePeriod),
		"limits":        func(v value) { s.Limits = r.readServiceLimits(v) },
	})
	if s.Image == "" {
		e.failf("a service needs an image")
	}
	return s
}

func parsePeriod(written string) (time.Duration, error) {
	period, err := units.ParseDuration(written)
	if err == nil && period == 0 {
		err = errors.New("it must be more than 0")
	}
	return period, err
}

// readServiceEnv accepts both of Compose's forms. It never quotes a value, which may be a password.
func readServiceEnv(v value) (env []string) {
	add := func(at value, name, content string, hasValue bool) {
		switch {
		case !variableName().MatchString(name):
			at.failf("expected the name of an environment variable and its value, as in NAME: value")
		case !hasValue || strings.HasPrefix(content, "${"):
			at.failf("%s needs a value of its own, because a service gets no variables from this machine", name)
		}
		env = append(env, name+"="+content)
	}
	if v.isMapping() {
		for _, e := range v.entries() {
			if isNull(e.node) {
				add(e.value, e.key, "", false)
			} else {
				add(e.value, e.key, e.text(), true)
			}
		}
		return env
	}
	for _, item := range v.items() {
		name, content, hasValue := strings.Cut(item.text(), "=")
		add(item, name, content, hasValue)
	}
	return env
}

// readReady reads a shell line or a list of words. It also accepts the test of one of Compose's health checks.
func readReady(v value) []string {
	if !v.isList() || isListOfLines(v) {
		return []string{"sh", "-ec", readScript(v)}
	}
	switch words := readWords(v); {
	case len(words) > 1 && words[0] == "CMD":
		return words[1:]
	case len(words) > 1 && words[0] == "CMD-SHELL":
		return []string{"sh", "-c", strings.Join(words[1:], " ")}
	default:
		return words
	}
}
