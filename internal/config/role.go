package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// ParseRole reads the role of a sandbox, which may be empty. It refuses a role that only looks like one that
// harness.yaml could name, because the sandbox would get neither that role's protection nor its shorter list of variables.
func ParseRole(written string) (string, error) {
	role := strings.TrimSpace(written)
	if err := text.CheckName(role); err != nil {
		return "", fmt.Errorf("the role %q %w", role, err)
	}
	if strings.ContainsAny(role, commas) {
		return "", fmt.Errorf("the role %q looks like a list, but a sandbox has only one role", role)
	}
	return role, nil
}

// RoleMeantBy returns the listed or protected role that an unknown role looks like a misspelling of, if there is one.
func (s Sandboxes) RoleMeantBy(role string) (meant string, found bool) {
	known := slices.Concat(slices.Sorted(maps.Keys(s.RoleProfiles)), s.Protect)
	if role == "" || slices.Contains(known, role) {
		return "", false
	}
	return text.Nearest(role, known)
}

// roleMistakes are the ways to write a rule that YAML accepts as one name, although something else was meant.
var roleMistakes = []struct {
	pattern     func() *regexp.Regexp
	explanation string
}{
	{lazy.Regexp(`^[-•]`), `starts with a list marker: write each item of a list as "- name", with the space`},
	{lazy.Regexp(`^\[.*\]$|^［|^[^\[]*\]$`), "has the brackets of a list in its text: write a list as [a, b], with no quotes around it"},
	{lazy.Regexp(`[;；|]`), "looks like a list: write it as [a, b]"},
	{lazy.Regexp(`\*`), "looks like a pattern, but roles are compared exactly: name each role"},
	{lazy.Regexp(`^\$\w|\$[{(]|\{\{`), "looks like a variable, but harness.yaml does not expand variables"},
	{lazy.Regexp(`\w{2}#(\s|\pL)|\s//`), "seems to include a comment: start a comment with a space and #"},
}

// parseRoleInRule reads a role that a rule of harness.yaml applies to.
func parseRoleInRule(written string) (string, error) {
	role, err := parseName(written)
	if err != nil {
		return "", err
	}
	for _, mistake := range roleMistakes {
		if mistake.pattern().MatchString(role) {
			return "", fmt.Errorf("%q %s", role, mistake.explanation)
		}
	}
	return role, nil
}

// readRoleKey reads a key of sandboxes.roles.
func readRoleKey(e entry) string {
	role, err := parseRoleInRule(e.key)
	if strings.ContainsAny(e.key, commas) {
		err = errors.New("the key looks like a list: give each role a key of its own")
	} else if err == nil && role != e.key {
		err = errors.New("the key starts or ends with a space: remove it")
	}
	if err != nil {
		e.failf("%v", err)
	}
	return role
}
