package config

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/distribution/reference"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// DefaultImage is the name of the image that is built from a Dockerfile in the project's root.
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

// SSH is an ssh agent for a build. Paths are its socket or key files. If there are none, the user's agent is used.
type SSH struct {
	ID    string
	Paths []string
}

var imageName = lazy.Regexp(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

func (r reader) readImages(v value) {
	// An empty list is not nil, so "images: {}" turns the default image off.
	r.Images = []Image{}
	for _, e := range v.entries() {
		e.checkKey(text.CheckName)
		if !imageName().MatchString(e.key) {
			e.failf("an image's name must be lower-case letters and digits, which may be joined by -, _ or a dot")
		}
		if e.key == ProxyImage {
			e.failf("this name is reserved for the allowlist's proxy: to use your own proxy, set network.proxy-image")
		}
		e.recordAsSourceOf(e.path)
		r.Images = append(r.Images, r.readImage(e.key, e.value))
	}
}

func (r reader) readImage(name string, v value) Image {
	image := Image{Name: name, Context: r.Root}
	var dockerfile string
	v.readKeys(keys{
		"context":     func(v value) { image.Context = r.resolvePath(parseValue(v, r.parsePath)) },
		"dockerfile":  into(&dockerfile, r.parsePath),
		"target":      into(&image.Target, parseName),
		"repository":  into(&image.Repository, parseRepository),
		"args":        func(v value) { image.Args = readBuildArgs(v) },
		"secrets":     intoList(&image.Secrets, r.parseSecret),
		"ssh":         intoList(&image.SSH, r.parseSSH),
		"contexts":    func(v value) { image.Contexts = r.readContexts(v) },
		"network":     into(&image.Network, r.parsers.BuildNetwork),
		"extra-hosts": func(v value) { image.ExtraHosts = r.readExtraHosts(v) },
		"requires":    intoNames(&image.Requires, parseName),
		"keep":        into(&image.Keep, parseCount),
	})
	image.Dockerfile = filepath.Join(image.Context, "Dockerfile")
	if dockerfile != "" {
		image.Dockerfile = r.resolvePath(dockerfile)
	}
	return image
}

func readBuildArgs(v value) map[string]string {
	args := map[string]string{}
	for _, e := range v.entries() {
		e.checkKey(text.CheckName)
		args[e.key] = e.text()
		e.recordAsSourceOf(e.path)
	}
	return args
}

func (r reader) parseSSH(written string) (SSH, error) {
	id, paths, err := r.parsers.SSH(written, r.resolveShellPath)
	return SSH{ID: id, Paths: paths}, err
}

// readExtraHosts accepts both forms that Compose does: a list of HOST:ADDRESS, and a mapping of hosts to addresses.
func (r reader) readExtraHosts(v value) []string {
	if !v.isMapping() {
		return parseList(v, r.parsers.ExtraHost)
	}
	var hosts []string
	for _, e := range v.entries() {
		e.checkKey(text.CheckName)
		parseAddress := func(address string) (string, error) { return r.parsers.ExtraHost(e.key + "=" + address) }
		hosts = append(hosts, parseValue(e.value, parseAddress))
	}
	return hosts
}

// readContexts accepts both forms that Compose does: a list of NAME=SOURCE, and a mapping of names to sources.
func (r reader) readContexts(v value) map[string]string {
	contexts := map[string]string{}
	add := func(item value, name, written string) {
		source, err := r.parsers.BuildContext(name, written, r.resolveShellPath)
		if err != nil {
			item.failToRead(err)
		}
		contexts[name] = source
		item.recordAsSourceOf(v.path + "." + name)
	}
	if v.isMapping() {
		for _, e := range v.entries() {
			e.checkKey(text.CheckName)
			add(e.value, e.key, parseValue(e.value, r.parsePath))
		}
		return contexts
	}
	for _, item := range v.items() {
		name, source, _ := strings.Cut(item.text(), "=")
		add(item, strings.TrimSpace(name), source)
	}
	return contexts
}

func parseRepository(written string) (string, error) {
	repository := strings.TrimSpace(written)
	named, err := reference.ParseNormalizedNamed(repository)
	if err != nil {
		return "", fmt.Errorf("%q cannot be a repository: %w", repository, err)
	}
	if !reference.IsNameOnly(named) {
		return "", fmt.Errorf("%q has a tag or digest: leave it out, because the project's version is the tag", repository)
	}
	return repository, nil
}

// setImageDefaults adds the default image and the default repositories, and checks that no two images share one.
func (c *Config) setImageDefaults() error {
	dockerfile := filepath.Join(c.Root, "Dockerfile")
	if c.Images == nil && exists(dockerfile) {
		c.Images = []Image{{Name: DefaultImage, Context: c.Root, Dockerfile: dockerfile}}
	}
	imageByRepository := map[string]string{}
	for i := range c.Images {
		image := &c.Images[i]
		key := "images." + image.Name
		if image.Repository == "" {
			image.Repository = c.DefaultRepository(image.Name)
			c.sources[key+".repository"] = c.Source("registry")
		}
		named, err := reference.ParseNormalizedNamed(image.Repository)
		if err != nil {
			return fmt.Errorf("%q cannot be a repository: set %s.repository in harness.yaml", image.Repository, key)
		}
		if other, isTaken := imageByRepository[named.Name()]; isTaken {
			return fmt.Errorf("%s: the images %s and %s would both have the repository %s",
				c.Source(key), other, image.Name, image.Repository)
		}
		imageByRepository[named.Name()] = image.Name
	}
	return nil
}
