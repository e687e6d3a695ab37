package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/limits"
)

// Setting is one resolved value with its source.
type Setting struct{ Key, Value, Source string }

type settings struct {
	config *Config
	list   []Setting
}

func (s *settings) add(key string, values ...string) {
	s.list = append(s.list, Setting{Key: key, Value: strings.Join(values, ", "), Source: s.config.Source(key)})
}

// Settings lists every resolved value, in the order of the manual.
func (c *Config) Settings() []Setting {
	s := &settings{config: c}
	s.add("project", c.Project)
	s.add("version", c.Version)
	for _, spec := range c.Images {
		s.addImage(spec)
	}
	image, _, _ := c.SandboxImage("")
	s.add("sandboxes.image", image)
	s.add("sandboxes.user", c.Sandboxes.User)
	s.add("sandboxes.protect", c.Sandboxes.Protect...)
	s.add("sandboxes.min-age", units.Duration(c.Sandboxes.MinAge))
	s.add("sandboxes.keep-failed", units.Duration(c.Sandboxes.KeepFailed))
	s.add("sandboxes.parallel", strconv.Itoa(c.Sandboxes.Parallel))
	s.add("sandboxes.env", c.Sandboxes.Env...)
	for _, role := range slices.Sorted(maps.Keys(c.Sandboxes.RoleEnv)) {
		s.add("sandboxes.roles."+role+".env", c.Sandboxes.RoleEnv[role]...)
	}
	for _, r := range limits.Resources() {
		s.add("limits."+string(r), r.Format(c.Limits[r]))
	}
	if c.Network.Allow == nil {
		s.add("network.allow", "any host")
	} else {
		s.add("network.allow", c.Network.Allow.Describe())
		s.add("network.proxy-image", c.ProxyReference())
	}
	for _, p := range c.Probes {
		s.add("probes."+p.Name+".url", text.URL(p.URL))
		s.add("probes."+p.Name+".expect", p.Expect)
		s.add("probes."+p.Name+".key-env", p.KeyEnv)
	}
	for _, place := range slices.Sorted(maps.Keys(c.StoragePaths)) {
		s.add("storage.paths."+place, string(c.StoragePaths[place]))
	}
	return s.list
}

func (s *settings) addImage(spec images.Spec) {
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
	if relative, err := filepath.Rel(s.config.Root, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
