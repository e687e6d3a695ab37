package clone

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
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

	spool git.Spool
}

// Pack packs the repository that a directory is in. It writes nothing there, except that a partial clone fetches
// the files that it lacks. The package is kept in a temporary file, so its size does not matter to memory.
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
	if p.spool, err = git.NewSpool(); err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(p.spool, 256<<10)
	// With a time in the past, git and make take the files for older than anything that the sandbox writes.
	archive := &archiveWriter{entries: tar.NewWriter(buffered), modified: time.Now().Add(-time.Minute), dirs: map[string]bool{}}
	top := packer{Package: p, archive: archive, source: source, options: options, path: ".", commit: commit}
	if err := cmp.Or(top.pack(ctx), archive.entries.Close(), buffered.Flush()); err != nil {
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
	case err != nil || !git.ObjectID.MatchString(commit):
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
		p.spool.Discard()
	}
}

// At returns the package as a checkout at a path in a sandbox.
func (p *Package) At(dir string) *backend.Checkout {
	return &backend.Checkout{Path: dir, Archive: func(to io.Writer, recipient backend.Recipient) error {
		return p.write(tar.NewWriter(to), dir, recipient)
	}}
}

// write copies the archive with the recipient as the owner of every file, and adds the recipient's branch.
func (p *Package) write(to *tar.Writer, dir string, recipient backend.Recipient) error {
	add := func(header *tar.Header, content io.Reader, buffer []byte) error {
		if hidden, err := isUnderAMount(header, dir, recipient.Mounts); hidden || err != nil {
			return err
		}
		header.Name, header.Uid, header.Gid = path.Join(path.Base(dir), header.Name), recipient.UID, recipient.GID
		header.Format = tar.FormatUnknown
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.CopyBuffer(to, content, buffer)
		return err
	}
	buffer := make([]byte, 64<<10)
	from := tar.NewReader(bufio.NewReaderSize(io.NewSectionReader(p.spool, 0, math.MaxInt64), 256<<10))
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := add(header, from, buffer); err != nil {
			return err
		}
	}
	branch := "refs/heads/" + git.BranchOf(recipient.Name)
	for _, file := range [][2]string{
		{branch, p.Origin.Repositories[0].Commit}, {"HEAD", "ref: " + branch}, {"harness-branch", branch},
	} {
		header := &tar.Header{Name: ".git/" + file[0], Mode: 0o644, Size: int64(len(file[1]) + 1), ModTime: time.Now()}
		if err := add(header, strings.NewReader(file[1]+"\n"), buffer); err != nil {
			return err
		}
	}
	return to.Close()
}

// isUnderAMount reports whether an entry would be written into a mount, and so over someone's own files.
func isUnderAMount(header *tar.Header, dir string, mounts []string) (bool, error) {
	name := path.Join(dir, header.Name)
	for _, mount := range mounts {
		switch {
		case !backend.IsWithin(mount, dir):
		case backend.IsWithin(name, mount) && !backend.IsWithin(name, path.Join(dir, ".git")):
			return true, nil
		// To unpack a file where the engine has made a directory, it would delete that directory with the mount in it.
		case backend.IsWithin(name, mount), backend.IsWithin(mount, name) && header.Typeflag != tar.TypeDir:
			return false, fmt.Errorf("the mount at %s is in the way of the checkout's %s", mount, path.Clean(header.Name))
		}
	}
	return false, nil
}
