package images

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/internal/build/contextfiles"
	"github.com/docker-harness/docker-harness/internal/build/dockerfile"
)

// ErrCircle is the error of images that cannot be put in an order.
var ErrCircle = errors.New("images build on each other in a circle")

// recipe is digests of what an image is built from, to tell later which part has changed.
type recipe struct {
	Dockerfile string `json:"dockerfile"`
	Args       string `json:"args"`
	Siblings   string `json:"siblings"`
}

// target is an image with its Dockerfile read and its siblings found.
type target struct {
	Spec

	reference string
	// tags are its reference and any others that it is given.
	tags []string
	file dockerfile.File
	// siblings are the project's images that it builds on, by the word that its Dockerfile uses.
	siblings map[string]*target
	recipe   recipe

	// sources and listings, by context, are set by its build.
	sources  *sources
	listings map[string]contextfiles.Listing
}

// withSiblings returns the target, and every image of the project that it builds on.
func (t *target) withSiblings() []*target {
	all := []*target{t}
	for _, sibling := range t.siblings {
		all = append(all, sibling.withSiblings()...)
	}
	return all
}

// graph reads Dockerfiles, and orders targets so that each comes after its siblings.
type graph struct {
	project   Project
	overrides BuildOptions
	ordered   []*target
}

// add returns the target called name. path is the images that lead to it.
func (g *graph) add(name string, path ...string) (*target, error) {
	if i := slices.IndexFunc(g.ordered, func(t *target) bool { return t.Name == name }); i >= 0 {
		return g.ordered[i], nil
	}
	if slices.Contains(path, name) {
		return nil, fmt.Errorf("%w: %s", ErrCircle, strings.Join(append(path, name), " -> "))
	}
	t, err := g.read(name)
	if err != nil {
		return nil, err
	}
	var siblingRecipes []string
	for _, word := range t.file.Images() {
		for _, spec := range g.project.Images {
			// An image may share its name with its base, as in node: FROM node.
			if spec.Name == name || t.Embedded != "" || t.hasContext(word) || word != spec.Name && familiar(word) != familiar(g.project.Reference(spec)) {
				continue
			}
			if t.siblings[word], err = g.add(spec.Name, append(path, name)...); err != nil {
				return nil, err
			}
			r := t.siblings[word].recipe
			siblingRecipes = append(siblingRecipes, r.Dockerfile, r.Args, r.Siblings)
		}
	}
	t.recipe.Siblings = digestOf(siblingRecipes...)
	g.ordered = append(g.ordered, t)
	return t, nil
}

func (g *graph) read(name string) (*target, error) {
	spec, err := g.project.Find(name)
	if err != nil {
		return nil, err
	}
	content := []byte(spec.Embedded)
	if spec.Embedded != "" {
		spec.Dockerfile = "Dockerfile"
	} else if content, err = os.ReadFile(spec.Dockerfile); err != nil {
		return nil, fmt.Errorf("image %s: cannot read its Dockerfile: %w", name, err)
	}
	spec = g.overrides.applyTo(spec)
	return &target{
		Spec:      spec,
		reference: familiar(g.project.Reference(spec)),
		file:      dockerfile.Parse(content, merged(map[string]string{versionArg: g.project.Version}, spec.Args)),
		siblings:  map[string]*target{},
		listings:  map[string]contextfiles.Listing{},
		recipe: recipe{
			// Checkouts on Windows and elsewhere differ in line ends alone.
			Dockerfile: digestOf(string(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))),
			Args:       argsDigest(spec),
		},
	}, nil
}

// argsDigest leaves out the path of a context that is a directory, since that differs between checkouts. Its files are compared instead.
func argsDigest(spec Spec) string {
	var contexts []string
	for name, source := range spec.Contexts {
		if buildflag.IsDirectory(source) {
			source = ""
		} else if strings.HasPrefix(source, buildflag.LayoutScheme) {
			_, tag, digest := splitLayout(source)
			source = buildflag.LayoutScheme + tag + "@" + digest
		}
		contexts = append(contexts, name+"="+source)
	}
	slices.Sort(contexts)
	return digestOf(append([]string{spec.Target, digestOfMap(spec.Args)}, contexts...)...)
}

// applyTo returns an image's settings with those that this build adds.
func (o BuildOptions) applyTo(spec Spec) Spec {
	spec.Args, spec.Network = merged(spec.Args, o.Args), cmp.Or(o.Network, spec.Network)
	if spec.Embedded == "" {
		spec.Contexts = merged(spec.Contexts, o.Contexts)
	}
	spec.SSH = overridden(spec.SSH, o.SSH, func(agent SSH) string { return agent.ID })
	spec.ExtraHosts = overridden(spec.ExtraHosts, o.ExtraHosts, func(entry string) string {
		host, _, _ := strings.Cut(entry, ":")
		return host
	})
	return spec
}

func merged(own, overrides map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, own)
	maps.Copy(all, overrides)
	return all
}

func overridden[T any](own, overrides []T, name func(T) string) []T {
	return append(slices.DeleteFunc(slices.Clone(own), func(item T) bool {
		return slices.ContainsFunc(overrides, func(override T) bool { return name(override) == name(item) })
	}), overrides...)
}
