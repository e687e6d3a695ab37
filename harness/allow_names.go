package harness

import (
	"errors"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/egress/allowlist"
	"github.com/docker-harness/docker-harness/internal/egress/preset"
	"github.com/docker-harness/docker-harness/internal/egress/registry"
)

// ErrInvalidHost means that a name which was to be allowed is not a host, a preset or a tool.
var ErrInvalidHost = errors.New("the name cannot be allowed")

// allowRequest is the names that Allow was given, by their kind.
type allowRequest struct {
	presets []preset.Preset
	tools   []registry.Tool
	hosts   allowlist.List
}

// singleWord is a valid host, but far more often a mistyped preset.
var singleWord = lazy.Regexp(`^[\w-]+$`)

func parseAllowRequest(network config.Network, names []string) (allowRequest, error) {
	var request allowRequest
	if names = splitNames(names); len(names) == 0 {
		return request, failure.New(ErrInvalidHost, "name a host, a preset, or one of %s", strings.Join(preset.Tools(), ", "))
	}
	for _, name := range names {
		p, notPreset := preset.Find(name)
		tool, isTool := registry.Find(name)
		rule, notHost := network.ParseRule(name)
		switch {
		case notPreset == nil:
			request.presets = append(request.presets, p)
		case isTool:
			request.tools = append(request.tools, tool)
		case singleWord().MatchString(name):
			return request, failure.New(ErrInvalidHost, "there is no preset or tool called %q: %s. For a host with that name, write http://%[1]s",
				name, preset.Suggest(name, slices.Concat(preset.Names(), preset.Tools())))
		case notHost != nil:
			return request, failure.WithKind(ErrInvalidHost, notHost)
		default:
			request.hosts = append(request.hosts, rule)
		}
	}
	return request, nil
}

// splitNames also takes names with commas between them, as they are copied from a list in harness.yaml.
// It leaves a URL with a user whole, so that no part of its password is quoted in an error.
func splitNames(given []string) []string {
	var names []string
	for _, written := range given {
		parts := strings.Split(written, ",")
		if strings.Contains(written, "@") {
			parts = []string{written}
		}
		for _, name := range parts {
			if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// rules lists the hosts, with those of the presets.
func (r allowRequest) rules() allowlist.List {
	rules := slices.Clone(r.hosts)
	for _, p := range r.presets {
		rules = append(rules, p.Rules()...)
	}
	return rules
}
