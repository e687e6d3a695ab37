package clone

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// sourceSettings are the few of the user's git settings that a sandbox gets. No other setting leaves this machine.
type sourceSettings struct {
	name, email string
	// remotes and submodules have addresses without credentials, by name.
	remotes, submodules map[string]string
	// promisors are the remotes from which a partial clone fetches what it lacks.
	promisors []string
}

func readSettings(ctx context.Context, source git.Worktree) (sourceSettings, error) {
	s := sourceSettings{remotes: map[string]string{}, submodules: map[string]string{}}
	out, err := source.Output(ctx, "config", "--list", "-z")
	for _, setting := range git.Fields(out) {
		key, value, _ := strings.Cut(setting, "\n")
		section, rest, _ := strings.Cut(key, ".")
		name, isURL := strings.CutSuffix(rest, ".url")
		switch {
		case key == "user.name":
			s.name = value
		case key == "user.email":
			s.email = value
		case key == "extensions.partialclone":
			s.promisors = append(s.promisors, value)
		case section == "remote" && strings.HasSuffix(rest, ".promisor") && value == "true":
			s.promisors = append(s.promisors, strings.TrimSuffix(rest, ".promisor"))
		case section == "remote" && isURL && s.remotes[name] == "":
			s.remotes[name] = git.PublicURL(value)
		case section == "submodule" && isURL:
			s.submodules[name] = git.PublicURL(value)
		}
	}
	return s, err
}

var configEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quote makes any text one value in git's configuration.
func quote(value string) string { return `"` + configEscaper.Replace(value) + `"` }

// config is the content of the repository's configuration file in the sandbox.
func (p *packer) config(packedSubmodules []string) string {
	var config strings.Builder
	config.WriteString(git.BaseConfig(p.commit))
	set := func(section, key, value string) {
		if value != "" {
			fmt.Fprintf(&config, "[%s]\n\t%s = %s\n", section, key, quote(value))
		}
	}
	set("core", "bare", "false")
	set("user", "name", p.settings.name)
	set("user", "email", p.settings.email)
	for _, name := range slices.Sorted(maps.Keys(p.settings.remotes)) {
		if section, address := "remote "+quote(name), p.settings.remotes[name]; address != "" {
			set(section, "url", address)
			set(section, "fetch", "+refs/heads/*:refs/remotes/"+name+"/*")
		}
	}
	for _, name := range p.settings.promisors {
		set("remote "+quote(name), "promisor", "true")
	}
	for _, name := range slices.Sorted(maps.Keys(p.settings.submodules)) {
		set("submodule "+quote(name), "url", p.settings.submodules[name])
	}
	for _, path := range packedSubmodules {
		set("submodule", "active", ":(literal)"+path)
	}
	if p.usesLFS {
		for _, direction := range []string{"clean", "smudge"} {
			set(`filter "lfs"`, direction, `sh "$(git rev-parse --git-common-dir)/harness-lfs" `+direction)
		}
	}
	return config.String()
}
