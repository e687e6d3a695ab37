package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

// shownDir is the directory by which people know the repository with this git directory.
func shownDir(commonDir string) string {
	if filepath.Base(commonDir) == ".git" {
		return filepath.Dir(commonDir)
	}
	return commonDir
}

// Which refs count as holding work.
var (
	anyRef    = []string{"refs/heads", "refs/remotes", "refs/tags"}
	remoteRef = []string{"refs/remotes"}
)

// isIn reports whether the refs of a repository hold all the work. If they do, it marks the work as fetched to them.
func (c *capture) isIn(ctx context.Context, commonDir string, refs []string) bool {
	if commonDir == "" || c.Problem != "" {
		return false
	}
	repository := git.Repository{Dir: commonDir}.Offline()
	names := c.wantedBranches()
	for i, commit := range c.commits() {
		out, err := repository.Output(ctx, append([]string{"for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit}, refs...)...)
		// Another sandbox may have done the very same work, but its branch can move on.
		holders := slices.DeleteFunc(git.Lines(out), func(name string) bool {
			return strings.HasPrefix(name, git.BranchPrefix) && !strings.HasPrefix(name+"+", git.BranchOf(c.Name)+"+")
		})
		if err != nil || len(holders) == 0 {
			return false
		}
		names[i] = holders[max(slices.IndexFunc(holders, func(name string) bool {
			return name == names[i] || strings.HasPrefix(name, names[i]+"+")
		}), 0)]
	}
	c.setBranches(names)
	c.State, c.Repository = sandbox.WorkFetched, shownDir(commonDir)
	return true
}

// isBehindItsBranch reports whether the sandbox has taken back something that an earlier fetch put on its branch.
func (c *capture) isBehindItsBranch(ctx context.Context) bool {
	if c.source == "" || c.Branch != c.Stem {
		return false
	}
	current, err := git.Repository{Dir: c.source}.Output(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+c.Branch)
	return err == nil && current != c.Tips[0].Commit
}

// fetchTo adds the work to a repository as branches, and has it on disk before it returns.
// It writes objects and refs under git.BranchPrefix, and touches no working file and no index.
func (c *capture) fetchTo(ctx context.Context, commonDir string, dockerfiles []string) error {
	repository := git.Repository{Dir: commonDir}.Offline()
	if repository.Succeeds(ctx, "show-ref", "--verify", "--quiet", "refs/heads/harness") {
		return errors.New(`git allows no branch under harness/ beside the one called harness. To rename that, run: git branch -m harness NEW-NAME`)
	}
	quarantine, err := c.quarantine(ctx, commonDir)
	if err != nil {
		return err
	}
	defer quarantine.Remove()
	review, err := c.findFilesToReview(ctx, quarantine, dockerfiles)
	if err != nil {
		return err
	}
	if format, _ := repository.Output(ctx, "config", "extensions.objectformat"); (format == "sha256") != (len(c.Tips[0].Commit) == 2*sha256.Size) {
		return fmt.Errorf("it uses another hash function than %s does. Fetch it into a repository with the same --object-format", shownDir(commonDir))
	}
	if err := c.feedPack(ctx, repository, "index-pack", "--stdin"); err != nil {
		return err
	}
	if err := errors.Join(syncDir(filepath.Join(commonDir, "objects", "pack")), c.storeLFSFiles(ctx, commonDir)); err != nil {
		return err
	}
	names := c.wantedBranches()
	for i, t := range c.Tips {
		// The reflog shows later that the branch is still where this line of work left it.
		signature := fmt.Sprintf("docker harness: work of sandbox %.12s in %.8x", c.ID, sha256.Sum256([]byte(c.Path+"\x00"+t.Name)))
		w := branchWriter{repository: repository, commit: t.Commit, signature: signature, taken: names[:i]}
		if names[i], err = w.write(ctx, names[i]); err != nil {
			return err
		}
	}
	for _, dir := range []string{"refs/heads/harness", "refs/heads"} {
		if err := syncDir(filepath.Join(commonDir, dir)); err != nil {
			return err
		}
	}
	c.setBranches(names)
	c.State, c.Repository, c.Review = sandbox.WorkFetched, shownDir(commonDir), review
	return nil
}

// branchWriter puts one commit on a branch.
type branchWriter struct {
	repository        git.Repository
	commit, signature string
	// taken are the names that the same fetch has just used.
	taken []string
}

// write returns the name that it used. If the wanted branch may not be moved, that is the next free one of NAME+2, NAME+3…
func (w branchWriter) write(ctx context.Context, wanted string) (string, error) {
	checkedOut, err := w.checkedOut(ctx)
	if err != nil {
		return "", err
	}
	for number, retries := 1, 3; ; {
		name := wanted
		if number > 1 {
			name += "+" + strconv.Itoa(number)
		}
		ref := "refs/heads/" + name
		current, _ := w.repository.Output(ctx, "rev-parse", "--quiet", "--verify", ref)
		// Moving a branch that is checked out would make the user's files look changed.
		inUse := slices.Contains(w.taken, name) || slices.Contains(checkedOut, ref)
		if current == w.commit || inUse || current != "" && !w.mayReplace(ctx, ref, current) {
			if current != "" && w.repository.Succeeds(ctx, "merge-base", "--is-ancestor", w.commit, current) {
				return name, nil
			}
			number++
			continue
		}
		// With the old value, this fails if someone else has just written the branch.
		_, err := w.repository.Output(ctx, "update-ref", "--no-deref", "--create-reflog", "-m", w.signature, ref, w.commit, current)
		if retries--; err == nil || retries == 0 || ctx.Err() != nil {
			return name, err
		}
	}
}

// checkedOut lists the branches that a worktree is on, or that it is rebasing.
func (w branchWriter) checkedOut(ctx context.Context) ([]string, error) {
	worktrees, err := w.repository.Output(ctx, "worktree", "list", "--porcelain")
	var refs []string
	for _, line := range git.Lines(worktrees) {
		if ref, isBranch := strings.CutPrefix(line, "branch "); isBranch {
			refs = append(refs, ref)
		}
	}
	gitDir := os.DirFS(w.repository.Dir)
	for _, pattern := range []string{"rebase-*/head-name", "worktrees/*/rebase-*/head-name"} {
		names, _ := fs.Glob(gitDir, pattern)
		for _, name := range names {
			ref, _ := fs.ReadFile(gitDir, name)
			refs = append(refs, strings.TrimSpace(string(ref)))
		}
	}
	return refs, err
}

// mayReplace reports whether moving a branch loses nothing, or only an earlier state of the same work.
func (w branchWriter) mayReplace(ctx context.Context, ref, current string) bool {
	last, _ := w.repository.Output(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%H %gs", ref, "--")
	return last == current+" "+w.signature || w.repository.Succeeds(ctx, "merge-base", "--is-ancestor", current, w.commit)
}

// storeLFSFiles adds the content of Git LFS files to the repository's store, if it is what their names say.
func (c *capture) storeLFSFiles(ctx context.Context, commonDir string) error {
	var objects string
	for name, open := range c.files {
		id, isLFS := strings.CutPrefix(name, lfsPrefix)
		if !isLFS {
			continue
		}
		if objects == "" {
			objects = git.LFSObjects(ctx, commonDir)
		}
		err := writeDurably(filepath.Join(objects, git.LFSPath(id)), 0o755, func(to io.Writer) error {
			content, err := open()
			if err != nil {
				return err
			}
			defer content.Close()
			digest := sha256.New()
			if _, err := io.Copy(io.MultiWriter(to, digest), content); err != nil {
				return err
			}
			if hex.EncodeToString(digest.Sum(nil)) != id {
				return fmt.Errorf("the Git LFS object %.12s is damaged", id)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// commonDirOf returns the git directory of the repository that a directory is in, or "" if there is none.
// For the work in a submodule, it is that of the submodule.
func (c *capture) commonDirOf(ctx context.Context, dir string) string {
	if dir == "" {
		return ""
	}
	found, err := git.Find(ctx, dir)
	if err != nil {
		return ""
	}
	if c.Submodule != "" && filepath.IsLocal(c.Submodule) {
		if submodule, isThere := git.FindAt(ctx, filepath.Join(found.Dir, c.Submodule)); isThere {
			return submodule.CommonDir
		}
	}
	return found.CommonDir
}
