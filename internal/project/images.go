package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/base/statedir"
	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/egress"
)

// ImageProject is what the images package needs.
func (p *Project) ImageProject() images.Project {
	return images.Project{
		Name: p.Project, Version: p.Version, Images: slices.Concat(p.imageSpecs(), p.proxySpec()),
		CacheDir: statedir.Path("file-hashes"), Checkouts: checkouts{p.Config},
	}
}

// References lists the current reference of each image.
func (p *Project) References() []string {
	references := make([]string, len(p.Images))
	for i, spec := range p.imageSpecs() {
		references[i] = p.ImageProject().Reference(spec)
	}
	return references
}

// proxySpec returns the proxy's image, if the project builds one.
func (p *Project) proxySpec() []images.Spec {
	if p.Network.Allow == nil || p.Network.ProxyImage != "" {
		return nil
	}
	return []images.Spec{{Name: config.ProxyImage, Repository: p.DefaultRepository(config.ProxyImage), Embedded: egress.Dockerfile}}
}

// ProxyReference is the proxy's image, and is empty for an open network.
func (p *Project) ProxyReference() string {
	for _, spec := range p.proxySpec() {
		return p.ImageProject().Reference(spec)
	}
	return p.Network.ProxyImage
}

// SandboxImage resolves an image's name or reference; an empty one means the project's choice.
// buildAs is the image's name if the project builds it.
func (p *Project) SandboxImage(name string) (ref, buildAs string, err error) {
	project := p.ImageProject()
	name = cmp.Or(name, p.Sandboxes.Image)
	if name == "" {
		if name = config.DefaultImage; len(p.Images) == 1 {
			name = p.Images[0].Name
		}
		if len(p.Images) == 0 {
			return "", "", images.ErrNoImages
		}
		if !slices.Contains(project.Names(), name) {
			return "", "", fmt.Errorf("the project has several images (%s): name one, or set sandboxes.image in harness.yaml", strings.Join(project.Names(), ", "))
		}
	}
	for _, spec := range p.imageSpecs() {
		if spec.Name == name || project.Reference(spec) == name {
			return project.Reference(spec), spec.Name, nil
		}
	}
	ref, err = config.ParseImage(name)
	return ref, "", err
}

// ProbeImages lists the images that a short-lived container may be started from, the sandboxes' own first.
func (p *Project) ProbeImages() []string {
	references := p.References()
	if own, _, err := p.SandboxImage(""); err == nil {
		return append([]string{own}, slices.DeleteFunc(references, func(ref string) bool { return ref == own })...)
	}
	return references
}

// imageSpecs lists the project's own images, without the proxy's.
func (p *Project) imageSpecs() []images.Spec {
	var specs []images.Spec
	for _, image := range p.Images {
		specs = append(specs, imageSpec(image))
	}
	return specs
}

func imageSpec(image config.Image) images.Spec {
	spec := images.Spec{
		Name: image.Name, Repository: image.Repository, Context: image.Context, Dockerfile: image.Dockerfile,
		Target: image.Target, Args: image.Args, Contexts: image.Contexts, Network: image.Network,
		ExtraHosts: image.ExtraHosts, Requires: image.Requires, Keep: image.Keep,
	}
	for _, secret := range image.Secrets {
		spec.Secrets = append(spec.Secrets, images.Secret{ID: secret.ID, File: secret.File, Env: secret.Env})
	}
	for _, agent := range image.SSH {
		spec.SSH = append(spec.SSH, images.SSH{ID: agent.ID, Paths: agent.Paths})
	}
	return spec
}

// TagOfOwnImage returns the tag of a reference, and whether it is in the repository of one of the project's images.
func (p *Project) TagOfOwnImage(written string) (string, bool) {
	named, err := reference.ParseNormalizedNamed(written)
	tagged, hasTag := named.(reference.Tagged)
	if err != nil || !hasTag {
		return "", false
	}
	return tagged.Tag(), slices.ContainsFunc(p.Images, func(image config.Image) bool {
		own, err := reference.ParseNormalizedNamed(image.Repository)
		return err == nil && own.Name() == named.Name()
	})
}
