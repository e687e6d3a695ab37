package project

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/limits"
)

type settings struct {
	project *Project
	list    []config.Setting
}

func (s *settings) add(key string, values ...string) {
	s.list = append(s.list, config.Setting{Key: key, Value: strings.Join(values, ", "), Source: s.project.Source(key)})
}

// Settings lists every resolved value, in the order of the manual.
func (p *Project) Settings() []config.Setting {
	s := &settings{project: p}
	s.add("project", p.Project)
	s.add("version", p.Version)
	for _, spec := range p.Images {
		s.addImage(spec)
	}
	image, _, _ := p.SandboxImage("")
	s.add("sandboxes.image", image)
	s.add("sandboxes.user", p.Sandboxes.User)
	s.add("sandboxes.protect", p.Sandboxes.Protect...)
	s.add("sandboxes.min-age", units.Duration(p.Sandboxes.MinAge))
	s.add("sandboxes.keep-failed", units.Duration(p.Sandboxes.KeepFailed))
	s.add("sandboxes.parallel", strconv.Itoa(p.Sandboxes.Parallel))
	s.add("sandboxes.env", p.Sandboxes.Env...)
	for _, role := range slices.Sorted(maps.Keys(p.Sandboxes.RoleEnv)) {
		s.add("sandboxes.roles."+role+".env", p.Sandboxes.RoleEnv[role]...)
	}
	for _, r := range limits.Resources() {
		s.add("limits."+string(r), r.Format(p.LimitsProject().Configured[r]))
	}
	if p.Network.Allow == nil {
		s.add("network.allow", "any host")
	} else {
		s.add("network.allow", p.Network.Allow.Describe())
		s.add("network.proxy-image", p.ProxyReference())
	}
	for _, probe := range p.Probes {
		s.add("probes."+probe.Name+".url", text.URL(probe.URL))
		s.add("probes."+probe.Name+".expect", probe.Expect)
		s.add("probes."+probe.Name+".key-env", probe.KeyEnv)
	}
	for _, place := range slices.Sorted(maps.Keys(p.StoragePaths)) {
		s.add("storage.paths."+place, p.StoragePaths[place])
	}
	return s.list
}

func (s *settings) addImage(spec config.Image) {
	key := "images." + spec.Name + "."
	s.add(key+"repository", spec.Repository)
	s.add(key+"context", s.relative(spec.Context))
	s.add(key+"dockerfile", s.relative(spec.Dockerfile))
	s.add(key+"target", spec.Target)
	for _, name := range slices.Sorted(maps.Keys(spec.Args)) {
		s.add(key+"args."+name, spec.Args[name])
	}
	var secrets []string
	for _, secret := range spec.Secrets {
		from := "$" + secret.Env
		if secret.File != "" {
			from = s.relative(secret.File)
		}
		secrets = append(secrets, secret.ID+" from "+from)
	}
	s.add(key+"secrets", secrets...)
	var agents []string
	for _, agent := range spec.SSH {
		agents = append(agents, agent.ID+" from "+cmp.Or(strings.Join(agent.Paths, " and "), "$SSH_AUTH_SOCK"))
	}
	s.add(key+"ssh", agents...)
	for _, name := range slices.Sorted(maps.Keys(spec.Contexts)) {
		source := spec.Contexts[name]
		if buildflag.IsDirectory(source) {
			source = s.relative(source)
		} else if strings.HasPrefix(source, "http") {
			source = text.URL(source)
		}
		s.add(key+"contexts."+name, source)
	}
	s.add(key+"network", spec.Network)
	s.add(key+"extra-hosts", spec.ExtraHosts...)
	s.add(key+"requires", spec.Requires...)
	s.add(key+"keep", strconv.Itoa(spec.Keep))
}

func (s *settings) relative(path string) string {
	if relative, err := filepath.Rel(s.project.Root, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
