package images

import (
	"cmp"
	"fmt"
	"slices"
)

// family is what is known about all the versions of one of the project's images.
type family struct {
	spec Spec
	// reference and version are those of the current image.
	reference string
	version   string
	// hasCurrent is set if the current image exists and the project built it.
	hasCurrent bool
	// currentReadErr is set if the current image exists but its stamp could not be read.
	currentReadErr error
	// rollbacks are the IDs of the images that stay because of Spec.Keep.
	rollbacks []string
	// highest is the highest dotted version apart from the current one. highestRelease is the highest without a suffix.
	highest, highestRelease *dottedVersion
}

func newFamily(project Project, spec Spec, all []facts) *family {
	fam := &family{spec: spec, reference: familiar(project.Reference(spec)), version: project.Version}
	var candidates []facts
	for _, f := range all {
		if slices.Contains(f.tags, fam.reference) {
			fam.hasCurrent, fam.currentReadErr = f.stamp != nil, f.readErr
			continue
		}
		if f.stamp == nil || f.stamp.Name != spec.Name || len(f.realTags()) == 0 {
			continue
		}
		v := parseVersion(f.stamp.Version)
		fam.highest = higher(fam.highest, v)
		if v.isRelease() {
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

// bestRollbackFirst sorts the versions that are certainly older first, then the other dotted versions, each group
// from the highest down. The remaining images follow, starting with the one that was tagged last.
func (fam *family) bestRollbackFirst(a, b facts) int {
	var byVersion int
	va, vb := parseVersion(a.stamp.Version), parseVersion(b.stamp.Version)
	switch {
	case va != nil && vb != nil:
		olderFirst := cmp.Compare(orderOf(b.stamp.Version, fam.version), orderOf(a.stamp.Version, fam.version))
		byVersion = cmp.Or(olderFirst, vb.compare(va))
	case va != nil:
		byVersion = -1
	case vb != nil:
		byVersion = 1
	}
	return cmp.Or(byVersion, b.lastTagged.Compare(a.lastTagged), cmp.Compare(a.id, b.id))
}

// keepReason says why an image's version is worth keeping, or returns "". Policy.IncludeKept overrides these reasons.
func (fam *family) keepReason(f facts) string {
	own, current := parseVersion(f.stamp.Version), parseVersion(fam.version)
	switch {
	case orderOf(f.stamp.Version, fam.version) == orderNewer:
		return fmt.Sprintf("newer than the project's version, %s", fam.version)
	case slices.Contains(fam.rollbacks, f.id):
		return fmt.Sprintf("kept for a rollback (keep: %d)", fam.spec.Keep)
	case own != nil && current == nil && own.compare(fam.highest) == 0:
		return fmt.Sprintf("the highest version, which may be newer than %s", fam.version)
	case own.isRelease() && !current.isRelease() && own.compare(fam.highestRelease) == 0:
		return fmt.Sprintf("the highest release, and %s is not a release", fam.version)
	}
	return ""
}
