package images

import (
	"bytes"
	"fmt"

	"github.com/distribution/reference"
)

// Hint is a Dockerfile that names one of the project's other images by its repository, and not by its name in the project.
// It then gets whatever has that tag on the engine or in a registry, and not what the project has just built.
type Hint struct {
	// Image is the name of the image whose Dockerfile it is.
	Image string
	// Reference is what that Dockerfile says, and Sibling the name that it could say.
	Reference, Sibling string
}

func (h Hint) String() string {
	return fmt.Sprintf(`the Dockerfile of %s names %s, and this project builds that repository itself; write "FROM %s" to build on its current version`,
		h.Image, h.Reference, h.Sibling)
}

// Hints looks through the project's Dockerfiles. It passes over one that cannot be read, which a build reports.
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
		for _, word := range t.file.Images() {
			for _, spec := range project.Images {
				// A reference that is put together from HARNESS_VERSION is right at every version.
				follows := familiar(word) == familiar(project.Reference(spec)) && !bytes.Contains(t.file.Content, []byte(word))
				if spec.Name != name && word != spec.Name && !follows && !t.hasContext(word) && repositoryOf(word) == familiar(spec.Repository) {
					hints = append(hints, Hint{Image: name, Reference: word, Sibling: spec.Name})
				}
			}
		}
	}
	return hints
}

func repositoryOf(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ""
	}
	return reference.FamiliarName(named)
}
