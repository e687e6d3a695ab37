package project

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/statedir"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/policy"
)

// PolicyStore is where the policy of each checkout's previous sandbox is remembered.
func (*Project) PolicyStore() policy.Store { return policy.Store{Dir: statedir.Path("policies")} }

// Policy is what this reading of harness.yaml gives to sandboxes and builds.
func (p *Project) Policy() policy.Checkout {
	s := p.Sandboxes
	given := policy.Policy{
		Allow: p.Network.Allow.Rules(), ProxyImage: p.Network.ProxyImage,
		Image: s.Image, User: s.User, Workspace: string(s.Workspace), Env: s.Env, RoleEnv: s.RoleEnv,
		NanoCPUs: p.Limits.NanoCPUs, MemoryBytes: p.Limits.MemoryBytes, PIDs: p.Limits.PIDs,
	}
	if p.options.Project.Source == "" {
		given.Project = p.Project
	}
	for _, image := range p.Images {
		given.Builds = append(given.Builds, p.givenToBuild(image)...)
	}
	return policy.Checkout{
		Root: policy.RealPath(p.Root), File: policy.RealPath(p.File), Dir: policy.RealPath(p.Dir),
		Policy: given, ReadAt: p.readAt,
	}
}

// givenToBuild describes what a build gets besides the project's own files.
// The sentences are stored and compared, so a change to their words makes every such setting look new once.
func (p *Project) givenToBuild(image config.Image) []string {
	var given []string
	add := func(key, format string, args ...any) {
		given = append(given, "images."+image.Name+"."+key+" "+fmt.Sprintf(format, args...))
	}
	// A path inside the project is relative, so that it is the same in every checkout.
	locate := func(path string) (shown string, outside bool) {
		if _, err := filepath.EvalSymlinks(path); err == nil {
			path = policy.RealPath(path)
		} else if relative, err := filepath.Rel(p.Root, path); err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative), false
		}
		if relative, err := filepath.Rel(policy.RealPath(p.Root), path); err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative), false
		}
		return path, true
	}
	addIfOutside := func(key, path string) {
		if shown, outside := locate(path); outside {
			add(key, "reads %s, which is outside the project", shown)
		}
	}
	addIfOutside("context", image.Context)
	addIfOutside("dockerfile", image.Dockerfile)
	for name, source := range image.Contexts {
		switch {
		case buildflag.IsDirectory(source):
			addIfOutside("contexts."+name, source)
		case strings.HasPrefix(source, "http"):
			add("contexts."+name, "reads %s", text.URLWithoutSecrets(source))
		default:
			add("contexts."+name, "reads %s", source)
		}
	}
	for _, secret := range image.Secrets {
		from := "$" + secret.Env
		if secret.File != "" {
			from, _ = locate(secret.File)
		}
		add("secrets", "gives the build %s from %s", secret.ID, from)
	}
	for _, agent := range image.SSH {
		add("ssh", "gives the build %s from %s", agent.ID, cmp.Or(strings.Join(agent.Paths, " and "), "$SSH_AUTH_SOCK"))
	}
	if image.Network == "host" {
		add("network", "gives the build the host's network")
	}
	for _, host := range image.ExtraHosts {
		add("extra-hosts", "adds %s", host)
	}
	if image.Repository != p.DefaultRepository(image.Name) {
		add("repository", "tags and pushes the image as %s", image.Repository)
	}
	return given
}
