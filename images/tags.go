package images

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

// addTags gives each image its references. A bare tag, such as "latest", is added to every image.
// A full reference is added only to the image in names, and not to its siblings.
func (b *builder) addTags(names []string) error {
	for _, t := range b.targets {
		t.tags = []string{t.reference}
		for _, tag := range b.options.Tags {
			switch {
			case !strings.ContainsAny(tag, ":/"):
				tag = t.Repository + ":" + Tag(tag)
			case len(names) > 1:
				return fmt.Errorf("--tag %s is a whole reference, which only one image can have: "+
					"name that image, or give only the tag", tag)
			case t.Name != names[0]:
				continue
			}
			named, err := reference.ParseNormalizedNamed(tag)
			if _, hasDigest := named.(reference.Digested); err != nil || hasDigest {
				return fmt.Errorf("--tag %s is not a tag or REPOSITORY:TAG", tag)
			}
			tag = reference.FamiliarString(reference.TagNameOnly(named))
			if !slices.Contains(t.tags, tag) {
				t.tags = append(t.tags, tag)
			}
		}
	}
	return nil
}
