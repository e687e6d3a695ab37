package images

import (
	"bytes"
	"fmt"
)

// Hint describes a likely mistake: a Dockerfile refers to another of the project's images by its repository, instead of
// by its name in the project. It then gets whatever has that tag on the engine or in a registry, which may not be
// the image that the project has just built.
type Hint struct {
	// Image is the name of the image whose Dockerfile it is.
	Image string
	// Reference is what that Dockerfile says now, and Sibling is the name that it could use instead.
	Reference, Sibling string
}

func (h Hint) String() string {
	return fmt.Sprintf("the Dockerfile of %s names %s, and this project builds that repository itself; "+
		`write "FROM %s" to build on its current version`, h.Image, h.Reference, h.Sibling)
}

// Hints searches the project's Dockerfiles. It skips any that cannot be read, because a build reports those.
func Hints(project Project) []Hint {
	names := project.Names()
	if len(names) < 2 {
		return nil
	}
	var hints []Hint
	for _, name := range names {
		t, err := (&graph{project: project}).read(name)
		if err != nil {
			continue
		}
		for _, image := range t.file.Images() {
			for _, other := range project.Images {
				if other.Name != name && project.namesByRepository(t, image, other) {
					hints = append(hints, Hint{Image: name, Reference: image, Sibling: other.Name})
				}
			}
		}
	}
	return hints
}

// namesByRepository reports whether an image that t's Dockerfile mentions is a fixed reference into other's repository.
func (p Project) namesByRepository(t *target, image string, other Spec) bool {
	if image == other.Name || t.hasContext(image) || repositoryOf(image) != familiar(other.Repository) {
		return false
	}
	// A reference that is put together from HARNESS_VERSION stays right when the version changes.
	isWrittenOut := bytes.Contains(t.file.Content, []byte(image))
	return isWrittenOut || familiar(image) != familiar(p.Reference(other))
}
