package images

import (
	"cmp"
	"slices"
)

// family is the versions of one image of the project.
type family struct {
	spec       Spec
	reference  string
	version    string
	hasCurrent bool
	// unreadable is why it is not known whether the project built its current image.
	unreadable error
	// rollbacks are the IDs that the image's keep setting spares.
	rollbacks []string
	// highest is the highest of the dotted versions, and highestRelease of those that have no suffix.
	highest, highestRelease *dottedVersion
}

func newFamily(project Project, spec Spec, all []facts) *family {
	fam := &family{spec: spec, reference: familiar(project.Reference(spec)), version: project.Version}
	var candidates []facts
	for _, f := range all {
		if slices.Contains(f.tags, fam.reference) {
			fam.hasCurrent, fam.unreadable = f.stamp != nil, f.unreadable
			continue
		}
		if f.stamp == nil || f.stamp.Name != spec.Name || len(f.named()) == 0 {
			continue
		}
		v := parseVersion(f.stamp.Version)
		if fam.highest = higher(fam.highest, v); v.isRelease() {
			fam.highestRelease = higher(fam.highestRelease, v)
		}
		if orderOf(f.stamp.Version, project.Version) != orderNewer {
			candidates = append(candidates, f)
		}
	}
	slices.SortFunc(candidates, fam.bestRollbackFirst)
	for _, f := range candidates[:min(len(candidates), spec.Keep)] {
		fam.rollbacks = append(fam.rollbacks, f.id)
	}
	return fam
}

func higher(a, b *dottedVersion) *dottedVersion {
	if a == nil || b != nil && b.compare(a) > 0 {
		return b
	}
	return a
}

// bestRollbackFirst puts the versions that are certainly older first, then the other dotted ones, and then the rest by when they were tagged.
func (fam *family) bestRollbackFirst(a, b facts) int {
	var byVersion int
	switch va, vb := parseVersion(a.stamp.Version), parseVersion(b.stamp.Version); {
	case va != nil && vb != nil:
		byVersion = cmp.Or(cmp.Compare(orderOf(b.stamp.Version, fam.version), orderOf(a.stamp.Version, fam.version)), vb.compare(va))
	case va != nil:
		byVersion = -1
	case vb != nil:
		byVersion = 1
	}
	return cmp.Or(byVersion, b.lastTagged.Compare(a.lastTagged), cmp.Compare(a.id, b.id))
}
