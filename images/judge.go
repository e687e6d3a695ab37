package images

import (
	"fmt"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Verdict says whether an image is still needed.
type Verdict string

// The verdicts. An image gets the first one that applies. Only the last two allow its removal.
const (
	Current    Verdict = "current"
	InUse      Verdict = "in-use"
	Kept       Verdict = "kept"
	Superseded Verdict = "superseded"
	Dangling   Verdict = "dangling"
)

// Removable reports whether nothing needs an image with this verdict.
func (v Verdict) Removable() bool { return v == Superseded || v == Dangling }

// Policy contains the settings that images are judged by.
type Policy struct {
	// MinAge is how long an image stays after it was last tagged, if its version cannot be ranked against the project's.
	MinAge time.Duration
	// IncludeKept also allows the removal of newer versions, and of versions that are kept for a rollback.
	IncludeKept bool
	// IncludeRenamed also allows the removal of images whose name the project no longer has.
	IncludeRenamed bool
	// Without contains the IDs of containers that are treated as already removed.
	Without map[string]bool
}

// judgement is what every image's verdict depends on, apart from the image's own facts.
type judgement struct {
	project Project
	policy  Policy
	now     time.Time
	// families has an entry for each image of the project, by name.
	families map[string]*family
}

// judge gives each image its verdict. It makes no requests. now is the time on the engine's clock.
func judge(project Project, all []facts, policy Policy, now time.Time) []Image {
	j := judgement{project: project, policy: policy, now: now, families: map[string]*family{}}
	for _, spec := range project.Images {
		j.families[spec.Name] = newFamily(project, spec, all)
	}
	images := make([]Image, len(all))
	for i, f := range all {
		images[i] = j.image(f)
	}
	return images
}

func (j judgement) image(f facts) Image {
	image := Image{ID: f.id, Name: j.name(f), Tags: f.tags, SizeBytes: f.size}
	image.Verdict, image.Reason = j.verdict(f)
	fam := j.families[image.Name]
	image.Renamed = f.stamp != nil && fam == nil && image.Verdict.Removable()
	lacksFacts := f.readErr != nil || fam != nil && fam.currentReadErr != nil
	keptByName := image.Reason == f.namedBy.reason
	image.Unreadable = image.Verdict == Kept && (lacksFacts || keptByName && f.namedBy.uncertain)
	image.NamedElsewhere = keptByName && !f.namedBy.uncertain
	return image
}

// name returns an image's name in the project. An image without a stamp gets the name of its repository's image.
func (j judgement) name(f facts) string {
	if f.stamp != nil {
		return f.stamp.Name
	}
	for _, tag := range f.tags {
		for _, spec := range j.project.Images {
			if repositoryOf(tag) == familiar(spec.Repository) {
				return spec.Name
			}
		}
	}
	return ""
}

func (j judgement) isCurrent(f facts) bool {
	for _, fam := range j.families {
		if slices.Contains(f.tags, fam.reference) {
			return true
		}
	}
	return false
}

func (j judgement) verdict(f facts) (Verdict, string) {
	switch {
	case j.isCurrent(f):
		return Current, "the project's version"
	case len(f.users) > 0:
		return InUse, "used by " + text.ShortList(f.users)
	case f.readErr != nil:
		return Kept, "cannot be judged: " + f.readErr.Error()
	case f.stamp == nil:
		return Kept, "not built by this project"
	case len(f.usersOwnTags()) > 0:
		return Kept, "has a tag of your own: " + text.ShortList(f.usersOwnTags())
	case f.isParent:
		return Kept, "it is the parent of another image"
	}
	fam := j.families[f.stamp.Name]
	switch {
	case fam == nil:
		return j.renamed(f)
	case !fam.hasCurrent && fam.currentReadErr != nil:
		return Kept, fmt.Sprintf("cannot be judged against %s: %v", fam.reference, fam.currentReadErr)
	case !fam.hasCurrent:
		return Kept, fmt.Sprintf("no current image yet: this project has not built %s", fam.reference)
	case f.namedBy.reason != "" && !f.namedBy.uncertain:
		return Kept, f.namedBy.reason
	case len(f.realTags()) == 0:
		return Dangling, fmt.Sprintf("a build of %s that has lost its tag", f.stamp.Version)
	}
	// The last two reasons are temporary, so they are shown only if the image would be removed without them.
	verdict, reason := j.byVersion(f, fam)
	switch {
	case verdict.Removable() && f.namedBy.reason != "":
		return Kept, f.namedBy.reason
	case verdict.Removable() && f.claimReason != "":
		return Kept, f.claimReason
	}
	return verdict, reason
}

// renamed judges an image whose name the project does not have. Only the user knows whether it will have it again.
func (j judgement) renamed(f facts) (Verdict, string) {
	switch {
	case f.namedBy.reason != "" && (j.policy.IncludeRenamed || !f.namedBy.uncertain):
		return Kept, f.namedBy.reason
	case !j.policy.IncludeRenamed:
		return Kept, fmt.Sprintf("no current image: this directory defines no image called %s; "+
			`if it was renamed, run "prune --renamed" in the project's checkout`, f.stamp.Name)
	case f.claimReason != "":
		return Kept, f.claimReason
	}
	return Superseded, fmt.Sprintf("the project has no image called %s now", f.stamp.Name)
}

func (j judgement) byVersion(f facts, fam *family) (Verdict, string) {
	order, keepReason := orderOf(f.stamp.Version, fam.version), fam.keepReason(f)
	switch {
	case keepReason != "" && !j.policy.IncludeKept:
		return Kept, keepReason
	case keepReason != "" && order != orderUnknown:
		return Superseded, "was kept (" + keepReason + ")"
	case order == orderOlder:
		return Superseded, "superseded by " + fam.version
	}
	return j.byAge(f, fam)
}

// byAge judges an image whose version cannot be ranked. If it was tagged recently, someone may still be using it.
func (j judgement) byAge(f facts, fam *family) (Verdict, string) {
	reason := "cannot be ranked against " + fam.version
	if f.lastTagged.IsZero() {
		if j.policy.MinAge > 0 {
			return Kept, reason + ", and the engine does not know when it was tagged"
		}
		return Superseded, reason + "; min-age is 0"
	}
	reason += "; tagged " + units.Ago(f.lastTagged, j.now)
	if j.policy.MinAge > 0 && j.now.Sub(f.lastTagged) < j.policy.MinAge {
		return Kept, fmt.Sprintf("%s, which is less than min-age (%s)", reason, units.Duration(j.policy.MinAge))
	}
	return Superseded, reason
}
