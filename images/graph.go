package images

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/build/buildflag"
	"github.com/docker-harness/docker-harness/internal/build/contextfiles"
	"github.com/docker-harness/docker-harness/internal/build/dockerfile"
)

// ErrCircle is returned if images build on each other, so that none of them can be built first.
var ErrCircle = errors.New("images build on each other in a circle")

// recipe contains a digest of each part of an image's definition, so that a later check can say which part has changed.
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
	// siblings are the project's images that it builds on, by the name that its Dockerfile uses for each.
	siblings map[string]*target
	recipe   recipe

	// sources is set during its build.
	sources *sources
	// listings is set during its build, and has the files that it copied from each context.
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

// add adds the image called name and its siblings to the graph.
// path is the chain of images that build on it, and is used to detect a circle.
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
	for _, image := range t.file.Images() {
		for _, other := range g.project.Images {
			if !g.namesSibling(t, image, other) {
				continue
			}
			sibling, err := g.add(other.Name, append(path, name)...)
			if err != nil {
				return nil, err
			}
			t.siblings[image] = sibling
			r := sibling.recipe
			siblingRecipes = append(siblingRecipes, r.Dockerfile, r.Args, r.Siblings)
		}
	}
	t.recipe.Siblings = digestOf(siblingRecipes...)
	g.ordered = append(g.ordered, t)
	return t, nil
}

// namesSibling reports whether an image that t's Dockerfile mentions is the project's image other.
func (g *graph) namesSibling(t *target, image string, other Spec) bool {
	// An image is never its own sibling. One that is called node may start with FROM node.
	if other.Name == t.Name || t.Embedded != "" || t.hasContext(image) {
		return false
	}
	return image == other.Name || familiar(image) == familiar(g.project.Reference(other))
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
			// A checkout on Windows may have other line endings, which must not make the image stale.
			Dockerfile: digestOf(string(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))),
			Args:       argsDigest(spec),
		},
	}, nil
}

// argsDigest covers the target, the build arguments and the named contexts. It leaves out the path of a context
// that is a directory, because that differs between checkouts. The directory's files are compared instead.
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
