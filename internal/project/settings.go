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

// settings collects the rows that "docker harness config" prints.
type settings struct {
	project *Project
	list    []config.Setting
}

func (s *settings) add(key string, values ...string) {
	setting := config.Setting{Key: key, Value: strings.Join(values, ", "), Source: s.project.Source(key)}
	s.list = append(s.list, setting)
}

// Settings lists the value and the source of every key, in the same order as the manual.
func (p *Project) Settings() []config.Setting {
	s := &settings{project: p}
	s.add("project", p.Project)
	s.add("version", p.Version)
	for _, image := range p.Images {
		s.addImage(image)
	}
	// The value is empty if the project has no default image.
	sandboxImage, _, _ := p.SandboxImage("")
	s.add("sandboxes.image", sandboxImage)
	s.add("sandboxes.user", p.Sandboxes.User)
	s.add("sandboxes.workspace", string(p.Sandboxes.Workspace))
	s.add("sandboxes.unsaved", string(p.Sandboxes.Unsaved))
	s.add("sandboxes.protect", p.Sandboxes.Protect...)
	s.add("sandboxes.min-age", units.Duration(p.Sandboxes.MinAge))
	s.add("sandboxes.keep-failed", units.Duration(p.Sandboxes.KeepFailed))
	s.add("sandboxes.parallel", strconv.Itoa(p.Sandboxes.Parallel))
	s.add("sandboxes.env", p.Sandboxes.Env...)
	for _, role := range slices.Sorted(maps.Keys(p.Sandboxes.RoleEnv)) {
		s.add("sandboxes.roles."+role+".env", p.Sandboxes.RoleEnv[role]...)
	}
	configured := p.LimitsProject().Configured
	for _, resource := range limits.Resources() {
		s.add("limits."+string(resource), resource.Format(configured[resource]))
	}
	if p.Network.Allow == nil {
		s.add("network.allow", "any host")
	} else {
		s.add("network.allow", p.Network.Allow.Describe())
		s.add("network.proxy-image", p.ProxyReference())
	}
	for _, probe := range p.Probes {
		s.add("probes."+probe.Name+".url", text.URLWithoutSecrets(probe.URL))
		s.add("probes."+probe.Name+".expect", probe.Expect)
		s.add("probes."+probe.Name+".key-env", probe.KeyEnv)
	}
	for _, path := range slices.Sorted(maps.Keys(p.StoragePaths)) {
		s.add("storage.paths."+path, p.StoragePaths[path])
	}
	return s.list
}

func (s *settings) addImage(image config.Image) {
	key := "images." + image.Name + "."
	s.add(key+"repository", image.Repository)
	s.add(key+"context", s.relative(image.Context))
	s.add(key+"dockerfile", s.relative(image.Dockerfile))
	s.add(key+"target", image.Target)
	for _, name := range slices.Sorted(maps.Keys(image.Args)) {
		s.add(key+"args."+name, image.Args[name])
	}
	var secrets []string
	for _, secret := range image.Secrets {
		from := "$" + secret.Env
		if secret.File != "" {
			from = s.relative(secret.File)
		}
		secrets = append(secrets, secret.ID+" from "+from)
	}
	s.add(key+"secrets", secrets...)
	var agents []string
	for _, agent := range image.SSH {
		agents = append(agents, agent.ID+" from "+cmp.Or(strings.Join(agent.Paths, " and "), "$SSH_AUTH_SOCK"))
	}
	s.add(key+"ssh", agents...)
	for _, name := range slices.Sorted(maps.Keys(image.Contexts)) {
		source := image.Contexts[name]
		if buildflag.IsDirectory(source) {
			source = s.relative(source)
		} else if strings.HasPrefix(source, "http") {
			source = text.URLWithoutSecrets(source)
		}
		s.add(key+"contexts."+name, source)
	}
	s.add(key+"network", image.Network)
	s.add(key+"extra-hosts", image.ExtraHosts...)
	s.add(key+"requires", image.Requires...)
	s.add(key+"keep", strconv.Itoa(image.Keep))
}

// relative shortens a path that is inside the project's root.
func (s *settings) relative(path string) string {
	relative, err := filepath.Rel(s.project.Root, path)
	if err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
