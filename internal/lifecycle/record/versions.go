package record

import (
	"bytes"
	"context"
	"path/filepath"

	"github.com/docker-harness/docker-harness/internal/base/gitrepo"
)

// VersionOf identifies a file's content in the way that git does, so that it can be looked for in a repository.
// Git usually stores a file that has Windows line endings without them.
func VersionOf(content []byte) string {
	return gitrepo.BlobID(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
}

// fileHistory is what git knows about the versions of one harness.yaml.
type fileHistory struct {
	gitrepo.Versions

	// incomplete is set if the history is cut off or cannot be read.
	incomplete bool
}

func readFileHistory(ctx context.Context, path string) fileHistory {
	repository, found := gitrepo.Find(filepath.Dir(path))
	if !found {
		return fileHistory{}
	}
	versions, err := repository.Versions(ctx, filepath.Base(path))
	if err != nil {
		return fileHistory{incomplete: true, Versions: gitrepo.Versions{}}
	}
	return fileHistory{Versions: versions, incomplete: repository.Shallow()}
}

// isLaterThan reports whether the checked-out file certainly descends from a version.
func (h fileHistory) isLaterThan(version string) bool {
	return h.UpToHead[version] && !h.Elsewhere[version]
}

// mayBeOlder reports whether a file changed from one version to the present one because another commit was checked out,
// and not because someone edited it.
func (h fileHistory) mayBeOlder(present, before string) bool {
	switch {
	case h.isLaterThan(before):
		return false
	case h.UpToHead == nil:
		return h.incomplete
	}
	// A version that was never committed is an edit.
	return h.UpToHead[present] && (h.Elsewhere[before] || h.incomplete)
}
