package images

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/plugins/content/local"
	"github.com/moby/buildkit/client/ociindex"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/docker-harness/docker-harness/internal/build/buildflag"
)

// mainContext is the name under which BuildKit asks for an image's own context.
const mainContext = "context"

// localName is the name under which a named context is served to BuildKit. The prefix keeps
// it from clashing with "context" and "dockerfile", which every build has.
func localName(name string) string { return "named-" + name }

// contextName is the name by which BuildKit looks up a named context: a short reference, without ":latest".
func contextName(name string) string { return strings.TrimSuffix(familiar(name), ":latest") }

// directories returns the directories on this machine that a build may copy from, by the names that BuildKit asks for.
func (s Spec) directories() map[string]string {
	if s.Embedded != "" {
		return nil
	}
	directories := map[string]string{mainContext: s.Context}
	for name, source := range s.Contexts {
		if buildflag.IsDirectory(source) {
			directories[localName(name)] = source
		}
	}
	return directories
}

// layouts returns the directories of the named contexts that are OCI layouts.
func (s Spec) layouts() map[string]string {
	layouts := map[string]string{}
	for name, source := range s.Contexts {
		if layout, isLayout := strings.CutPrefix(source, buildflag.LayoutScheme); isLayout {
			layouts[localName(name)], _, _ = splitLayout(layout)
		}
	}
	return layouts
}

// splitLayout splits DIRECTORY[:TAG][@DIGEST]. A directory is not a valid repository, so this is not a reference.
func splitLayout(layout string) (dir, tag, digest string) {
	dir = layout
	if i := strings.LastIndexByte(dir, '@'); i > strings.LastIndexAny(dir, `/\`) {
		dir, digest = dir[:i], dir[i+1:]
	}
	if i := strings.LastIndexByte(dir, ':'); i > strings.LastIndexAny(dir, `/\`) {
		dir, tag = dir[:i], dir[i+1:]
	}
	return dir, tag, digest
}

// hasContext reports whether a named context replaces an image that the Dockerfile mentions.
func (s Spec) hasContext(image string) bool {
	for name := range s.Contexts {
		if contextName(name) == contextName(image) {
			return true
		}
	}
	return false
}

// namedContexts tell BuildKit where each of an image's named contexts is.
type namedContexts struct {
	// options are for the Dockerfile frontend.
	options map[string]string
	layouts map[string]content.Store
}

func openContexts(spec Spec) (namedContexts, error) {
	contexts := namedContexts{options: map[string]string{}, layouts: map[string]content.Store{}}
	for name, source := range spec.Contexts {
		if buildflag.IsDirectory(source) {
			source = "local:" + localName(name)
		} else if layout, isLayout := strings.CutPrefix(source, buildflag.LayoutScheme); isLayout {
			var err error
			if source, err = contexts.addLayout(layout); err != nil {
				return contexts, fmt.Errorf("cannot read the context %s: %w", name, err)
			}
		}
		contexts.options["context:"+contextName(name)] = source
	}
	return contexts, nil
}

// addLayout opens an OCI layout, and returns an address for it. BuildKit needs the address to contain a digest.
func (c namedContexts) addLayout(layout string) (string, error) {
	dir, tag, digest := splitLayout(layout)
	// Opening a store would make the directory if it were missing.
	if _, err := os.Stat(filepath.Join(dir, ocispec.ImageIndexFile)); err != nil {
		return "", err
	}
	if digest == "" {
		index := ociindex.NewStoreIndex(dir)
		image, err := index.Get(cmp.Or(tag, "latest"))
		if image == nil && err == nil && tag == "" {
			image, err = index.GetSingle()
		}
		if image == nil {
			return "", cmp.Or(err, fmt.Errorf("%s has no image with the tag %s", dir, cmp.Or(tag, "latest")))
		}
		digest = image.Digest.String()
	}
	store, err := local.NewStore(dir)
	id := "layout-" + digestOf(dir)
	c.layouts[id] = store
	return buildflag.LayoutScheme + id + "@" + digest, err
}
