package devcontainer

import (
	"regexp"
	"strings"
)

var variable = regexp.MustCompile(`\$\{[^{}]*\}`)

// expand puts in each variable's default. harness.yaml is shared between machines, so no variable gets this one's value:
// missing names one that has no default, and the text is then of no use.
func (r *reader) expand(key, written string) (expanded, missing string) {
	var defaulted []string
	expanded = variable.ReplaceAllStringFunc(written, func(whole string) string {
		kind, rest, _ := strings.Cut(whole[2:len(whole)-1], ":")
		switch kind {
		case "localEnv", "env":
			if name, fallback, hasDefault := strings.Cut(rest, ":"); hasDefault {
				defaulted = append(defaulted, name)
				return fallback
			}
			missing = whole
		case "containerEnv", "devcontainerId", "localWorkspaceFolder", "localWorkspaceFolderBasename",
			"containerWorkspaceFolder", "containerWorkspaceFolderBasename":
			missing = whole
		case "templateOption":
			// A template that was copied by hand still has these.
			missing = whole
		}
		// Editors pass any other ${...} on as it is.
		return whole
	})
	if missing == "" && len(defaulted) > 0 {
		r.notef("%s has the default that %s gives for %s. The environment is not read.", key, fileName, strings.Join(defaulted, " and "))
	}
	return expanded, missing
}

// required is expand for a value without which another image would be built or run.
func (r *reader) required(v value, written string) string {
	expanded, missing := r.expand(v.key, written)
	if missing != "" {
		v.failf("harness.yaml cannot hold %s, which differs between machines: write the value, or a default as in ${localEnv:NAME:default}", missing)
	}
	return expanded
}
