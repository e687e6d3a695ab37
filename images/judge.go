package images

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Verdict says whether an image is still needed.
type Verdict string

// The verdicts. An image gets the first that holds, and the last two may be removed.
const (
	Current    Verdict = "current"
	InUse      Verdict = "in-use"
	Kept       Verdict = "kept"
	Superseded Verdict = "superseded"
	Dangling   Verdict = "dangling"
)

// Removable reports whether nothing needs an image with this verdict.
func (v Verdict) Removable() bool { return v == Superseded || v == Dangling }

// Policy tunes the judgement.
type Policy struct {
	// MinAge is how long after its last tagging a version that cannot be ranked stays.
	MinAge time.Duration
	// IncludeKept gives up newer versions, and those kept for a rollback.
	IncludeKept bool
	// Without judges as though the containers with these IDs were gone.
	Without map[string]bool
}

// facts is what is known of one image on the engine.
type facts struct {
	id      string
	tags    []string
	digests []string
	size    int64
	// stamp is nil unless this project built the image.
	stamp *stamp
	// users are the names of the containers that use it.
	users  []string
	parent bool
	// claimed is why another job needs its version.
	claimed string
	// need is why another checkout or a Dockerfile needs it.
	need       need
	lastTagged time.Time
	unreadable error
}

// named returns the tags that are not holds.
func (f facts) named() []string { return slices.DeleteFunc(slices.Clone(f.tags), isBackupTag) }

// foreignTags returns the tags that the build did not make.
func (f facts) foreignTags() []string {
	return slices.DeleteFunc(f.named(), func(tag string) bool { return slices.Contains(f.stamp.Tags, tag) })
}

type bench struct {
	policy   Policy
	now      time.Time
	families map[string]*family
	// currents maps each current reference to its image's name.
	currents map[string]string
}

// judge decides on each image. It is pure: now is a time on the engine's clock.
func judge(project Project, all []facts, policy Policy, now time.Time) []Image {
	b := bench{policy: policy, now: now, families: map[string]*family{}, currents: map[string]string{}}
	for _, spec := range project.Images {
		f := newFamily(project, spec, all)
		b.families[spec.Name], b.currents[f.reference] = f, spec.Name
	}
	images := make([]Image, len(all))
	for i, f := range all {
		images[i] = Image{ID: f.id, Name: b.name(f), Tags: f.tags, SizeBytes: f.size}
		images[i].Verdict, images[i].Reason = b.verdict(f)
		fam := b.families[images[i].Name]
		needed := images[i].Reason == f.need.reason
		images[i].Unreadable = images[i].Verdict == Kept && (f.unreadable != nil || fam != nil && fam.unreadable != nil || needed && f.need.unreadable)
		images[i].NamedElsewhere = needed && !f.need.unreadable
	}
	return images
}

func (b bench) name(f facts) string {
	if f.stamp != nil {
		return f.stamp.Name
	}
	for _, tag := range f.tags {
		repository, _ := SplitReference(tag)
		for reference, name := range b.currents {
			if strings.HasPrefix(reference, repository+":") {
				return name
			}
		}
	}
	return ""
}

func (b bench) verdict(f facts) (Verdict, string) {
	switch {
	case slices.ContainsFunc(f.tags, func(tag string) bool { _, current := b.currents[tag]; return current }):
		return Current, "the project's version"
	case len(f.users) > 0:
		return InUse, "used by " + text.Some(f.users)
	case f.unreadable != nil:
		return Kept, "cannot be judged: " + f.unreadable.Error()
	case f.stamp == nil:
		return Kept, "not built by this project"
	case len(f.foreignTags()) > 0:
		return Kept, "has a tag of your own: " + text.Some(f.foreignTags())
	case f.parent:
		return Kept, "the engine holds it as the parent of another image"
	}
	fam := b.families[f.stamp.Name]
	switch {
	case fam == nil:
		return Kept, fmt.Sprintf("no current image: the project has no image called %s now", f.stamp.Name)
	case !fam.hasCurrent && fam.unreadable != nil:
		return Kept, fmt.Sprintf("cannot be judged against %s: %v", fam.reference, fam.unreadable)
	case !fam.hasCurrent:
		return Kept, fmt.Sprintf("no current image yet: this project has not built %s", fam.reference)
	case len(f.named()) == 0:
		return Dangling, fmt.Sprintf("a build of %s that has lost its tag", f.stamp.Version)
	}
	verdict, reason := b.byVersion(f, fam)
	switch {
	case f.need.reason != "" && (verdict.Removable() || !f.need.unreadable):
		return Kept, f.need.reason
	case f.claimed != "" && verdict.Removable():
		return Kept, f.claimed
	}
	return verdict, reason
}

func (b bench) byVersion(f facts, fam *family) (Verdict, string) {
	own, current, standing := parseVersion(f.stamp.Version), parseVersion(fam.version), orderOf(f.stamp.Version, fam.version)
	var keepReason string
	switch {
	case standing == orderNewer:
		keepReason = fmt.Sprintf("newer than the project's version, %s", fam.version)
	case slices.Contains(fam.rollbacks, f.id):
		keepReason = fmt.Sprintf("kept for a rollback (keep: %d)", fam.spec.Keep)
	case own != nil && current == nil && own.compare(fam.highest) == 0:
		keepReason = fmt.Sprintf("the highest version, which may be newer than %s", fam.version)
	case own.isRelease() && !current.isRelease() && own.compare(fam.highestRelease) == 0:
		keepReason = fmt.Sprintf("the highest release, which %s may not replace", fam.version)
	}
	switch {
	case keepReason != "" && !b.policy.IncludeKept:
		return Kept, keepReason
	case keepReason != "" && standing != orderUnknown:
		return Superseded, "was kept (" + keepReason + ")"
	case standing == orderOlder:
		return Superseded, "superseded by " + fam.version
	}
	return b.byAge(f, fam)
}

// byAge judges what cannot be ranked, and so may be another checkout's current image.
func (b bench) byAge(f facts, fam *family) (Verdict, string) {
	reason := "cannot be ranked against " + fam.version
	if f.lastTagged.IsZero() {
		if b.policy.MinAge > 0 {
			return Kept, reason + ", and the engine does not know when it was tagged"
		}
		return Superseded, reason + "; min-age is 0"
	}
	reason += "; tagged " + units.Ago(f.lastTagged, b.now)
	if b.policy.MinAge > 0 && b.now.Sub(f.lastTagged) < b.policy.MinAge {
		return Kept, fmt.Sprintf("%s, under min-age (%s)", reason, units.Duration(b.policy.MinAge))
	}
	return Superseded, reason
}
