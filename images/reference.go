package images

import (
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

var notInTag = lazy.Regexp(`^[.-]|[^\w.-]`)

// Tag turns a version into a tag. Each character that a tag cannot contain becomes an underscore.
func Tag(version string) string { return notInTag().ReplaceAllString(version, "_") }

// SplitReference separates the repository from the tag or digest. A colon before a slash belongs to a port.
// It does not check the reference, so it also splits what is not a valid one, such as "<none>:<none>".
func SplitReference(ref string) (repository, tag string) {
	if repository, digest, ok := strings.Cut(ref, "@"); ok {
		return repository, digest
	}
	if i := strings.LastIndexByte(ref, ':'); i > strings.LastIndexByte(ref, '/') {
		return ref[:i], ref[i+1:]
	}
	return ref, ""
}

// familiar writes a reference in the short form that the engine lists, so that docker.io/library/x equals x.
// It returns an invalid reference unchanged.
func familiar(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ref
	}
	return reference.FamiliarString(named)
}

// repositoryOf returns the short form of a reference's repository, or "" if the reference is invalid.
func repositoryOf(ref string) string {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return ""
	}
	return reference.FamiliarName(named)
}

// tagOf returns a reference's tag, or "" if it has none or is invalid.
func tagOf(ref string) string {
	parsed, _ := reference.Parse(ref)
	if tagged, ok := parsed.(reference.Tagged); ok {
		return tagged.Tag()
	}
	return ""
}

// pinnedDigest returns the digest in a reference such as debian@sha256:..., or "" if it has none or is invalid.
func pinnedDigest(ref string) string {
	parsed, _ := reference.Parse(ref)
	if digested, ok := parsed.(reference.Digested); ok {
		return digested.Digest().String()
	}
	return ""
}

func shortID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}

// includesDigest reports whether an image's RepoDigests include a digest, in any repository.
func includesDigest(repoDigests []string, digest string) bool {
	return slices.ContainsFunc(repoDigests, func(ref string) bool { return strings.HasSuffix(ref, "@"+digest) })
}
