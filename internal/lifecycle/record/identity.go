package record

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/gitrepo"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// findStranger returns an entry that shows the name to be another project's. It returns nil if the checkout is related
// to one of the entries, or if either side has a name that proves nothing.
func (r *Record) findStranger(ctx context.Context, entries []Entry) *Entry {
	identified := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Name != Identified })
	if r.Name != Identified || len(identified) == 0 {
		return nil
	}
	if slices.ContainsFunc(identified, func(e Entry) bool { return e.isAt(r.Dir) }) {
		return nil
	}
	own := keysOf(ctx, r.Dir, nil)
	for _, e := range identified {
		// A repository may have got its first commit or a remote since it was recorded.
		if shareKey(own, e.Keys) || e.OnThisMachine() && shareKey(own, keysOf(ctx, e.Dir, e.Keys)) {
			return nil
		}
	}
	return &identified[len(identified)-1]
}

func shareKey(a, b []string) bool {
	return slices.ContainsFunc(a, func(key string) bool { return slices.Contains(b, key) })
}

// The kinds of key. A full clone has its repository's first commit, even after it has been moved.
// A shallow clone lacks that, but has the address that it was cloned from.
const (
	firstCommitKey = "commit-"
	addressKey     = "address-"
)

// keysOf returns the keys of the checkout in dir, together with the known ones. A directory without git has none.
// A key includes the checkout's place inside the repository, because one repository can contain several projects.
func keysOf(ctx context.Context, dir string, known []string) []string {
	repository, found := gitrepo.Find(dir)
	if !found {
		return known
	}
	keys := slices.Clone(known)
	add := func(kind, value string) {
		// Anyone who reaches the engine can read a mark, and an address may contain a password.
		sum := sha256.Sum256([]byte(value + "\x00" + repository.Below))
		keys = append(keys, kind+hex.EncodeToString(sum[:8]))
	}
	for _, address := range repository.Addresses() {
		if filepath.IsAbs(address) {
			address = owner.Machine() + ":" + address
		}
		add(addressKey, address)
	}
	// Finding the first commit walks the whole history, so it is done only once.
	if !slices.ContainsFunc(known, func(key string) bool { return strings.HasPrefix(key, firstCommitKey) }) {
		commit, err := repository.FirstCommit(ctx)
		if errors.Is(err, gitrepo.ErrTooSlow) {
			commit = owner.Machine() + ":" + dir
		}
		if commit != "" {
			add(firstCommitKey, commit)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// IsUnused reports whether the back end has no sandbox and no image of a project, and nothing is making one.
func IsUnused(ctx context.Context, b backend.Backend, project string) (bool, error) {
	survey, err := b.List(ctx, backend.Query{Project: project})
	if err != nil || len(survey.Sandboxes) > 0 {
		return false, err
	}
	// These claims are read before the images, so that a build which ends in between is not missed.
	claims := slices.Concat(survey.Marks.Project().Of(marks.Build), survey.Marks.Project().Of(marks.Create))
	for _, claim := range claims {
		if claim.Fields[marks.Version] != "" && claim.Expired(survey.Host.Now()) == "" {
			return false, nil
		}
	}
	if store, ok := b.(backend.ImageStore); ok {
		has, err := store.HasImages(ctx, project)
		return !has && err == nil, err
	}
	return true, nil
}
