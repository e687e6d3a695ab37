package devcontainer

import (
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

var variable = lazy.Regexp(`\$\{[^{}]*\}`)

// expand replaces each variable with its default. It never uses this machine's value, because harness.yaml is shared
// between machines. If a variable has no default, it is returned as missing, and the expanded text must not be used.
func (r *reader) expand(key, written string) (expanded, missing string) {
	var defaulted []string
	expanded = variable().ReplaceAllStringFunc(written, func(whole string) string {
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
		r.notef("%s has the default that %s gives for %s. The environment is not read.",
			key, fileName, strings.Join(defaulted, " and "))
	}
	return expanded, missing
}

// expandRequired is like expand, but a missing variable is an error.
// It is for values that cannot be left out, because the wrong image would then be built or run.
func (r *reader) expandRequired(v value, written string) string {
	expanded, missing := r.expand(v.key, written)
	if missing != "" {
		v.failf("harness.yaml cannot contain %s, which differs between machines: "+
			"write the value, or a default as in ${localEnv:NAME:default}", missing)
	}
	return expanded
}
