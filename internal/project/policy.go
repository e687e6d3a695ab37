package project

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend/docker/runflag"
	"github.com/docker-harness/docker-harness/internal/base/statedir"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/policy"
	"github.com/docker-harness/docker-harness/sandbox"
)

// PolicyStore is where the policy of each checkout's previous sandbox is remembered.
func (*Project) PolicyStore() policy.Store { return policy.Store{Dir: statedir.Path("policies")} }

// Policy is what this reading of harness.yaml gives to sandboxes and builds.
func (p *Project) Policy() policy.Checkout {
	s := p.Sandboxes
	given := policy.Policy{
		Image: s.Image, User: s.User, Workspace: string(s.Workspace), Env: s.Env, RoleEnv: s.RoleEnv,
		NanoCPUs: p.Limits.NanoCPUs, MemoryBytes: p.Limits.MemoryBytes, PIDs: p.Limits.PIDs, DiskBytes: p.Limits.DiskBytes,
	}
	p.addNetwork(&given)
	given.Profile, given.RoleProfiles = p.givenByProfile(s.Profile), map[string]policy.Profile{}
	for role, profile := range s.RoleProfiles {
		given.RoleProfiles[role] = p.givenByProfile(profile)
	}
	for _, service := range p.Services {
		given.Services = append(given.Services, describeService(service))
	}
	if p.options.Project.Source == "" {
		given.Project = p.Project
	}
	if p.ClusterInFile != nil {
		given.Cluster = p.ClusterInFile.String()
	}
	for _, image := range p.Images {
		given.Builds = append(given.Builds, p.givenToBuild(image)...)
	}
	return policy.Checkout{
		Root: policy.RealPath(p.Root), File: policy.RealPath(p.File), Dir: policy.RealPath(p.Dir),
		Policy: given, ReadAt: p.readAt,
	}
}

// The sentences below are stored and compared, so a change to their words makes every such setting look new once.

// locate follows the links in a path. One inside the project becomes relative, so that it is the same in every checkout.
func (p *Project) locate(path string) (shown string, outside bool) {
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

func (p *Project) givenByProfile(profile config.Profile) policy.Profile {
	given := policy.Profile{Runtime: profile.Runtime, Timeout: profile.Timeout}
	add := func(format string, args ...any) { given.Given = append(given.Given, fmt.Sprintf(format, args...)) }
	for _, written := range profile.Mounts {
		m, _ := runflag.Volume(written, p.Path)
		source := "the volume " + m.Source
		if m.Type == sandbox.MountBind {
			source, _ = p.locate(m.Source)
		}
		// Reading and writing are listed separately, so that making a mount read-only gives nothing new.
		if m.Source != "" {
			add("mounts lets a sandbox read %s", source)
		}
		if m.Source != "" && !m.ReadOnly {
			add("mounts lets a sandbox write to %s", source)
		}
	}
	for _, port := range profile.Ports {
		add("ports publishes %s", port)
	}
	for _, cache := range profile.Caches {
		add("caches shares the downloads of %s", cache)
	}
	// What runs first in the next sandbox gets its keys. The text may have a secret in it, so only a digest is stored.
	if profile.Command != nil {
		add("command has changed (digest %s)", digestOf(profile.Command...))
	}
	if profile.Setup != "" {
		add("setup has changed (digest %s)", digestOf(profile.Setup))
	}
	if on := profile.NoNewPrivileges; on != nil && !*on {
		add("no-new-privileges is turned off")
	}
	return given
}

func describeService(s config.Service) string {
	settings := fmt.Sprintf("%q %q %q %q {%d %d %d}",
		s.Command, s.Ready, s.User, s.Env, s.Limits.NanoCPUs, s.Limits.MemoryBytes, s.Limits.PIDs)
	return fmt.Sprintf("services.%s runs %s with new settings (digest %s)", s.Name, s.Image, digestOf(settings))
}

func digestOf(words ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(words, "\x00")))
	return hex.EncodeToString(sum[:10])
}

// givenToBuild describes what a build gets besides the project's own files.
func (p *Project) givenToBuild(image config.Image) []string {
	var given []string
	add := func(key, format string, args ...any) {
		given = append(given, "images."+image.Name+"."+key+" "+fmt.Sprintf(format, args...))
	}
	addIfOutside := func(key, path string) {
		if shown, outside := p.locate(path); outside {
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
			from, _ = p.locate(secret.File)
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
