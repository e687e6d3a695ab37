package gitrepo

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// ErrTooSlow is the error of a history that is too long to be read in time.
var ErrTooSlow = errors.New("git took too long")

const timeout = 10 * time.Second

// git runs a command that only reads objects. A sandbox may have written the repository's settings, so the command
// must not fetch, page or check signatures: each of those runs a program that the settings name.
func (r Repository) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrTooSlow)
	defer cancel()
	safely := []string{"--no-pager", "-c", "log.showSignature=false", "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", append(safely, args...)...)
	// Inside one of git's hooks, its variables would point at another repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG")
	})
	cmd.Dir, cmd.Env = r.dir, append(cmd.Env, "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1")
	out, err := cmd.Output()
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return string(out), nil
}

// FirstCommit returns the commit that the checked-out history starts from.
// It returns "" for a shallow repository, and for one that has no commit yet.
func (r Repository) FirstCommit(ctx context.Context) (string, error) {
	if r.Shallow() {
		return "", nil
	}
	out, err := r.git(ctx, "rev-list", "--ignore-missing", "--first-parent", "--max-parents=0", "HEAD", "--")
	return strings.TrimSpace(out), err
}

// Versions are the contents that a file has had, by BlobID.
type Versions struct {
	// UpToHead are those in the history of the checked-out commit.
	UpToHead map[string]bool
	// Elsewhere are those that other commits have given it, such as later ones or those of other branches.
	Elsewhere map[string]bool
}

// Versions reads the history of a file in the directory.
func (r Repository) Versions(ctx context.Context, name string) (Versions, error) {
	read := func(commits ...string) (map[string]bool, error) {
		log := []string{"log", "--ignore-missing", "--format=", "--raw", "--root", "--no-abbrev", "--no-renames", "--no-follow", "--no-color"}
		out, err := r.git(ctx, slices.Concat(log, commits, []string{"--", name})...)
		versions := map[string]bool{}
		for line := range strings.Lines(out) {
			// A line has both modes, both IDs, a status and the name.
			if fields := strings.Fields(line); len(fields) > 3 {
				versions[fields[3]] = true
			}
		}
		return versions, err
	}
	upToHead, err := read("-m", "HEAD")
	if err != nil {
		return Versions{}, err
	}
	elsewhere, err := read("--all", "--not", "HEAD")
	return Versions{UpToHead: upToHead, Elsewhere: elsewhere}, err
}

// BlobID returns the ID that git gives to a file with this content.
func BlobID(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}
