package images

import (
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
)

// facts is what is known about one image on the engine.
type facts struct {
	id      string
	tags    []string
	digests []string
	size    int64
	// stamp is nil unless this project built the image.
	stamp *stamp
	// lastTagged is read only if the image's version cannot be ranked against the project's.
	lastTagged time.Time
	// readErr is set if stamp or lastTagged could not be read.
	readErr error
	// users are the names of the containers that use or mount it.
	users    []string
	isParent bool
	// claimReason is set if another process has claimed its version, or a job has reserved it.
	claimReason string
	namedBy     naming
}

// naming says that another checkout or a Dockerfile names an image. Its zero value means that none does.
type naming struct {
	reason string
	// uncertain is set if a checkout cannot be read, and so may or may not name the image.
	uncertain bool
}

// realTags returns its tags without the backup tags.
func (f facts) realTags() []string { return slices.DeleteFunc(slices.Clone(f.tags), isBackupTag) }

// usersOwnTags returns the tags that were not made by its build.
func (f facts) usersOwnTags() []string {
	return slices.DeleteFunc(f.realTags(), func(tag string) bool { return slices.Contains(f.stamp.Tags, tag) })
}

// isCalled reports whether a reference, an ID or the start of an ID means this image now.
func (f facts) isCalled(name string) bool {
	if id := strings.TrimPrefix(name, "sha256:"); id != "" && strings.HasPrefix(f.id, "sha256:"+id) {
		return true
	}
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return false
	}
	if pinned, ok := named.(reference.Digested); ok {
		digest := pinned.Digest().String()
		return f.id == digest || includesDigest(f.digests, digest)
	}
	return slices.Contains(f.tags, reference.FamiliarString(reference.TagNameOnly(named)))
}

// isOrWasCalled is like isCalled, but also counts the tags that the image was built with and has lost since.
func (f facts) isOrWasCalled(name string) bool {
	if f.stamp != nil {
		f.tags = slices.Concat(f.tags, f.stamp.Tags)
	}
	return f.isCalled(name)
}
