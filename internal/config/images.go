package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"

	"github.com/docker-harness/docker-harness/internal/base/units"
)

// DefaultImage is the name of the image that a Dockerfile in the project's root makes.
const DefaultImage = "agent"

// Image says how one of the project's images is built. Its paths are absolute.
type Image struct {
	Name string
	// Repository is the image's reference without a tag.
	Repository string
	Context    string
	Dockerfile string
	Target     string
	Args       map[string]string
	Secrets    []Secret
	SSH        []SSH
	// Contexts are more build contexts by name, as in docker build --build-context.
	Contexts map[string]string
	// Network is the network of RUN steps.
	Network string
	// ExtraHosts are lines for /etc/hosts in RUN steps, each written HOST:ADDRESS.
	ExtraHosts []string
	// Requires lists programs that the image must have.
	Requires []string
	// Keep is how many older versions stay for a rollback.
	Keep int
}

// Secret is a build secret. Its value comes from File, or else from the environment variable Env.
type Secret struct{ ID, File, Env string }

// SSH is an ssh agent for a build. Paths are its socket or key files. If there are none, the user's agent is used.
type SSH struct {
	ID    string
	Paths []string
}

var imageName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

func (c *Config) readImages(v value) {
	c.Images = []Image{}
	for _, e := range v.entries() {
		if !imageName.MatchString(e.key) {
			e.value.failf("an image's name is lower-case letters and digits, joined by -, _ or a dot")
		}
		if e.key == ProxyImage {
			e.value.failf("this name is taken by the allow-list's proxy, which network.proxy-image replaces")
		}
		c.sources[e.value.path] = e.value.place()
		c.Images = append(c.Images, c.readImage(e.key, e.value))
	}
}

func (c *Config) readImage(name string, v value) Image {
	spec := Image{Name: name, Context: c.Root}
	var dockerfile string
	v.read(keys{
		"context":     func(v value) { spec.Context = c.path(v.text()) },
		"dockerfile":  into(&dockerfile, verbatim),
		"target":      into(&spec.Target, word),
		"repository":  into(&spec.Repository, parseRepository),
		"secrets":     intoList(&spec.Secrets, c.parseSecret),
		"ssh":         intoList(&spec.SSH, c.parseSSH),
		"network":     into(&spec.Network, c.parsers.BuildNetwork),
		"extra-hosts": func(v value) { spec.ExtraHosts = c.readExtraHosts(v) },
		"contexts":    func(v value) { spec.Contexts = c.readContexts(v) },
		"requires":    intoList(&spec.Requires, word),
		"keep":        func(v value) { spec.Keep = int(parsed(v, units.ParseCount)) },
		"args": func(v value) {
			spec.Args = map[string]string{}
			for _, arg := range v.entries() {
				spec.Args[arg.key], c.sources[arg.value.path] = arg.value.text(), arg.value.place()
			}
		},
	})
	spec.Dockerfile = filepath.Join(spec.Context, "Dockerfile")
	if dockerfile != "" {
		spec.Dockerfile = c.path(dockerfile)
	}
	return spec
}

func (c *Config) parseSSH(s string) (SSH, error) {
	id, paths, err := c.parsers.SSH(s, c.userPath)
	return SSH{ID: id, Paths: paths}, err
}

// readExtraHosts takes both of Compose's forms: a list of HOST:ADDRESS, and hosts as keys.
func (c *Config) readExtraHosts(v value) []string {
	var entries []string
	if v.node.Kind != yaml.MappingNode {
		intoList(&entries, c.parsers.ExtraHost)(v)
		return entries
	}
	for _, e := range v.entries() {
		entries = append(entries, parsed(e.value, func(address string) (string, error) { return c.parsers.ExtraHost(e.key + "=" + address) }))
	}
	return entries
}

// readContexts takes both of Compose's forms: names as keys, and a list of NAME=SOURCE.
func (c *Config) readContexts(v value) map[string]string {
	contexts := map[string]string{}
	add := func(at value, name, written string) {
		source, err := c.parsers.BuildContext(name, written, c.userPath)
		if err != nil {
			at.failf("%v", err)
		}
		contexts[name], c.sources[v.path+"."+name] = source, at.place()
	}
	if v.node.Kind == yaml.MappingNode {
		for _, e := range v.entries() {
			add(e.value, e.key, e.value.text())
		}
		return contexts
	}
	for _, item := range v.items() {
		name, source, _ := strings.Cut(item.text(), "=")
		add(item, strings.TrimSpace(name), source)
	}
	return contexts
}

func parseRepository(s string) (string, error) {
	s = strings.TrimSpace(s)
	named, err := reference.ParseNormalizedNamed(s)
	if err != nil {
		return "", fmt.Errorf("%q cannot be a repository: %w", s, err)
	}
	if !reference.IsNameOnly(named) {
		return "", fmt.Errorf("%q has a tag or digest: leave it out, since the version is the tag", s)
	}
	return s, nil
}

// userPath is path for a value that people know from a command line, where the shell expands ~.
func (c *Config) userPath(path string) string {
	rest, inHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); inHome && err == nil {
		path = filepath.Join(home, rest)
	}
	return c.path(path)
}

func (c *Config) defaultImages() error {
	if dockerfile := filepath.Join(c.Root, "Dockerfile"); c.Images == nil && exists(dockerfile) {
		c.Images = []Image{{Name: DefaultImage, Context: c.Root, Dockerfile: dockerfile}}
	}
	owners := map[string]string{}
	for i := range c.Images {
		spec := &c.Images[i]
		if spec.Repository == "" {
			spec.Repository, c.sources["images."+spec.Name+".repository"] = c.DefaultRepository(spec.Name), c.Source("registry")
		}
		named, err := reference.ParseNormalizedNamed(spec.Repository)
		if err != nil {
			return fmt.Errorf("%q cannot be a repository: set images.%s.repository in harness.yaml", spec.Repository, spec.Name)
		}
		if other, taken := owners[named.Name()]; taken {
			return fmt.Errorf("%s: images %s and %s would both be %s", c.Source("images."+spec.Name), other, spec.Name, spec.Repository)
		}
		owners[named.Name()] = spec.Name
	}
	return nil
}
