package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Sandboxes is the policy on a project's sandboxes.
type Sandboxes struct {
	// Image is the name of one of the project's images, or any reference.
	Image string
	// User is "host", NAME or UID:GID. If it is empty, sandboxes run as their image's user.
	User       string
	Protect    []string
	MinAge     time.Duration
	KeepFailed time.Duration
	Parallel   int
	// Env names the variables of this machine that are passed in.
	Env []string
	// RoleEnv holds the roles that narrow Env.
	RoleEnv map[string][]string
}

// EnvFor names the variables that a sandbox with a role is given.
func (s Sandboxes) EnvFor(role string) []string {
	if narrowed, ok := s.RoleEnv[role]; ok {
		return narrowed
	}
	return s.Env
}

func (c *Config) readSandboxes(v value) {
	s := &c.Sandboxes
	var roles *value
	v.read(keys{
		"image":       into(&s.Image, ParseImage),
		"user":        into(&s.User, c.parsers.User),
		"protect":     intoList(&s.Protect, word),
		"min-age":     into(&s.MinAge, units.ParseDuration),
		"keep-failed": into(&s.KeepFailed, units.ParseDuration),
		"env":         intoList(&s.Env, parseVariableName),
		"parallel":    func(v value) { s.Parallel = int(parsed(v, units.ParseCount)) },
		"roles":       func(v value) { roles = &v },
	})
	if roles == nil {
		return
	}
	s.RoleEnv = map[string][]string{}
	for _, role := range roles.entries() {
		var names []string
		role.value.read(keys{"env": intoList(&names, s.parseRoleVariable)})
		if names != nil {
			s.RoleEnv[role.key] = names
		}
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

// parseVariableName does not quote what it refuses, which is most likely a secret.
func parseVariableName(s string) (string, error) {
	if s = strings.TrimSpace(s); !variableName.MatchString(s) {
		return "", errors.New("expected only a variable's name, with no value and no $; several are written [A, B]")
	}
	return s, nil
}

func (s *Sandboxes) parseRoleVariable(written string) (string, error) {
	name, err := parseVariableName(written)
	if err == nil && !slices.Contains(s.Env, name) {
		return "", fmt.Errorf("%s is not in sandboxes.env, which a role can only narrow", name)
	}
	return name, err
}

// ParseImage checks an image reference.
func ParseImage(s string) (string, error) {
	s = strings.TrimSpace(s)
	if _, err := reference.ParseAnyReference(s); err != nil {
		return "", fmt.Errorf("%q is not an image: %w", s, err)
	}
	return s, nil
}
