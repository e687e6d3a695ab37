// Package clone gives a sandbox the project's repository: as a checkout of its own, or as a mount.
package clone

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

const originFormat = 1

// Origin says where a sandbox's checkout came from. It is stored as JSON in a label.
type Origin struct {
	Format  int
	Machine string
	UID     int
	// Repositories has the checkout itself, and then its submodules.
	Repositories []Start
}

// Start is what one repository in a checkout was like when the sandbox got it.
type Start struct {
	// Path is its directory inside the checkout, or "." for the checkout itself.
	Path string
	// Dir and CommonDir are the worktree and the git directory that it was made from.
	Dir, CommonDir string
	Commit         string
	// Tree has its files. They differ from the commit's if uncommitted changes came along.
	Tree string
}

// OriginOf reads a sandbox's label. Without an origin that it can read, work is judged as that of any other repository.
func OriginOf(s backend.Sandbox) Origin {
	var o Origin
	if s.CheckoutPath() == "" || json.Unmarshal([]byte(s.Labels[backend.LabelOrigin]), &o) != nil || o.Format != originFormat {
		return Origin{}
	}
	if slices.ContainsFunc(o.Repositories, func(r Start) bool {
		return !git.ObjectID().MatchString(r.Commit) || !git.ObjectID().MatchString(r.Tree)
	}) {
		return Origin{}
	}
	return o
}

// Label returns the value of backend.LabelOrigin.
func (o Origin) Label() string {
	encoded, _ := json.Marshal(o)
	return string(encoded)
}

// IsHere reports whether this process may write to the repository that a checkout was made from.
// Another user's repository does not count, because the files that git wrote there would have the wrong owner.
func (o Origin) IsHere(ctx context.Context, start Start) bool {
	if o.Machine != owner.Machine() || o.UID != os.Getuid() {
		return false
	}
	// An unrelated repository may have taken its place.
	return git.Repository{Dir: start.CommonDir}.Offline().Succeeds(ctx, "cat-file", "-e", start.Commit)
}

// StillHasChanges reports whether the user still has the uncommitted changes that came along, in files or in a commit.
func (o Origin) StillHasChanges(ctx context.Context, start Start) bool {
	source, found := git.FindAt(ctx, start.Dir)
	if !found || !o.IsHere(ctx, start) {
		return false
	}
	staging, err := git.NewTemporary(source.CommonDir, start.Commit)
	if err != nil {
		return false
	}
	defer staging.Remove()
	if now, _ := snapshot(ctx, source, staging); now == start.Tree {
		return true
	}
	trees, _ := source.Offline().Output(ctx, "log", "--no-show-signature", "--format=%T", "--branches", "HEAD", "--not", start.Commit, "--")
	return slices.Contains(git.Lines(trees), start.Tree)
}
