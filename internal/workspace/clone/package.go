package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// Options say what a checkout starts from.
type Options struct {
	// Ref is a branch, a tag or a commit. The default is HEAD.
	Ref string
	// WithChanges adds the uncommitted changes to files that git tracks.
	WithChanges bool
}

// ErrNoCommit matches the error of a repository in which nothing has been committed yet.
var ErrNoCommit = errors.New("the repository has no commit")

// Package is a repository that has been packed for any number of sandboxes. It must be closed.
type Package struct {
	Origin Origin
	// Notes say what was left out.
	Notes []string

	// dir is the checkout as a sandbox gets it. It has no working files until a sandbox without git needs them.
	dir        string
	writeFiles sync.Once
	filesErr   error
}

// Pack packs the repository that a directory is in. It writes nothing there, except that a partial clone fetches
// the files that it lacks. The package is kept in a temporary directory, so its size does not matter to memory.
func Pack(ctx context.Context, dir string, options Options) (*Package, error) {
	source, err := git.Find(ctx, dir)
	if err != nil {
		return nil, err
	}
	commit, err := resolve(ctx, source, options)
	if err != nil {
		return nil, err
	}
	p := &Package{Origin: Origin{Format: originFormat, Machine: owner.Machine(), UID: os.Getuid()}}
	if p.dir, err = os.MkdirTemp("", git.TemporaryPrefix); err != nil {
		return nil, err
	}
	top := packer{Package: p, source: source, options: options, path: ".", commit: commit}
	if err := top.pack(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func resolve(ctx context.Context, source git.Worktree, options Options) (string, error) {
	commitOf := func(ref string) (string, error) {
		return source.Output(ctx, "rev-parse", "--verify", "--quiet", ref+"^{commit}")
	}
	ref := cmp.Or(options.Ref, "HEAD")
	if strings.HasPrefix(ref, "-") {
		return "", fmt.Errorf("%q is not a branch, a tag or a commit", ref)
	}
	commit, err := commitOf(ref)
	if err != nil && ref != "HEAD" {
		// As for git checkout, a branch that exists only on the remote needs no prefix.
		commit, err = commitOf("refs/remotes/origin/" + ref)
	}
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && ref == "HEAD":
		return "", failure.New(ErrNoCommit, "the repository in %s has no commit yet", source.Dir)
	case err != nil || !git.ObjectID().MatchString(commit):
		return "", fmt.Errorf("the repository in %s has no branch, tag or commit called %q", source.Dir, ref)
	}
	if options.WithChanges && ref != "HEAD" {
		if head, _ := commitOf("HEAD"); head != commit {
			return "", fmt.Errorf("uncommitted changes are changes to HEAD, so they cannot be added to %s", ref)
		}
	}
	return commit, nil
}

// Close deletes the package. It does nothing if p is nil.
func (p *Package) Close() {
	if p != nil {
		_ = os.RemoveAll(p.dir)
	}
}
