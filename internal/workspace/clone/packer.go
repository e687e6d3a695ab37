package clone

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// packer adds one repository to a package: the checkout itself, or one of its submodules.
type packer struct {
	*Package

	source  git.Worktree
	options Options
	// path is the repository's directory inside the checkout.
	path   string
	commit string

	// staging is where the sandbox's objects and index are made.
	staging  git.Temporary
	tree     string
	settings sourceSettings
	// submodules are the entries of the tree that name a commit of another repository.
	submodules             []submodule
	hasAttributes, usesLFS bool
}

type submodule struct{ name, id string }

func (p *packer) isTop() bool { return p.path == "." }

func (p *packer) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (p *packer) pack(ctx context.Context) (err error) {
	if p.staging, err = git.NewTemporary(p.source.CommonDir, p.commit); err != nil {
		return err
	}
	defer p.staging.Remove()
	if p.settings, err = readSettings(ctx, p.source); err != nil {
		return err
	}
	if err := p.chooseTree(ctx); err != nil {
		return err
	}
	start := Start{Path: p.path, Dir: p.source.Dir, CommonDir: p.source.CommonDir, Commit: p.commit, Tree: p.tree}
	p.Origin.Repositories = append(p.Origin.Repositories, start)

	var refs, leftOut string
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { refs, err = p.packHistory(groupCtx); return err })
	group.Go(func() error { return p.readIndex(groupCtx) })
	group.Go(func() error { leftOut = p.describeLeftOut(groupCtx); return nil })
	if err := group.Wait(); err != nil {
		return err
	}
	if leftOut != "" {
		p.notef("%s", leftOut)
	}
	packed, err := p.packSubmodules(ctx)
	if err != nil {
		return err
	}
	return p.finish(refs, packed)
}

// chooseTree finds the tree whose files the sandbox gets.
func (p *packer) chooseTree(ctx context.Context) (err error) {
	if err := p.fetchMissingFiles(ctx); err != nil {
		return fmt.Errorf("%s is a partial clone, and the files that it lacks cannot be fetched: %w", p.source.Dir, err)
	}
	if p.options.WithChanges {
		p.tree, err = snapshot(ctx, p.source, p.staging)
	} else {
		p.tree, err = p.staging.Output(ctx, "rev-parse", "--verify", p.commit+"^{tree}")
	}
	return err
}

func (p *packer) fetchMissingFiles(ctx context.Context) error {
	if len(p.settings.promisors) == 0 {
		return nil
	}
	listed, err := p.staging.Output(ctx, "rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", p.commit)
	if err == nil && !strings.Contains(listed, "?") {
		return nil
	}
	// To compare the commit with nothing, git fetches all its missing files in one request.
	nothing, err := p.staging.Output(ctx, "hash-object", "-t", "tree", "--stdin")
	if err == nil {
		_, err = p.source.Output(ctx, "diff", "--shortstat", "--no-ext-diff", "--no-textconv", nothing, p.commit)
	}
	return err
}

// snapshot makes a tree of the tracked files as they are now. The index and the objects that it writes are temporary.
func snapshot(ctx context.Context, worktree git.Worktree, staging git.Temporary) (string, error) {
	own, temporary := filepath.Join(worktree.GitDir, "index"), staging.Path("snapshot")
	index, err := os.ReadFile(own)
	if err != nil {
		return "", err
	}
	// git compares the content of the files that are as new as the index, so the copy must be no newer.
	info, err := os.Stat(own)
	if err == nil {
		err = errors.Join(os.WriteFile(temporary, index, 0o600), os.Chtimes(temporary, info.ModTime(), info.ModTime()))
	}
	if err != nil {
		return "", err
	}
	source := worktree.With("GIT_INDEX_FILE="+temporary, "GIT_OBJECT_DIRECTORY="+staging.Objects)
	if _, err := source.Output(ctx, "add", "--update"); err != nil {
		return "", err
	}
	return source.Output(ctx, "write-tree", "--missing-ok")
}

// describeLeftOut says which of the user's uncommitted files the sandbox does not get.
func (p *packer) describeLeftOut(ctx context.Context) string {
	if !p.isTop() {
		return ""
	}
	out, err := p.source.Output(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
	if err != nil {
		return fmt.Sprintf("whether uncommitted changes were left out is not known: %v", err)
	}
	var changed, untracked []string
	for _, line := range git.Fields(out) {
		if name, isNew := strings.CutPrefix(line, "?? "); isNew {
			untracked = append(untracked, name)
		} else if !p.options.WithChanges {
			changed = append(changed, line[min(len(line), len("XY ")):])
		}
	}
	var parts []string
	if len(changed) > 0 {
		parts = append(parts, fmt.Sprintf("uncommitted changes to %s were left out (--with-changes adds them)", text.ShortList(changed)))
	}
	if len(untracked) > 0 {
		parts = append(parts, fmt.Sprintf("untracked files were left out: %s", text.ShortList(untracked)))
	}
	return strings.Join(parts, "; ")
}

// packHistory packs the commit with its history. It returns the tags and remote branches that are part of that
// history, and the branch that is checked out, in the format of git's packed-refs.
func (p *packer) packHistory(ctx context.Context) (string, error) {
	patterns := []string{"refs/tags", "refs/remotes"}
	if branch, err := p.source.Output(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil && !strings.HasPrefix(branch, "refs/heads/harness") {
		patterns = append(patterns, branch)
	}
	listed, err := p.source.Output(ctx, append([]string{"for-each-ref", "--merged", p.commit, "--format=%(objectname) %(refname) %(symref)"}, patterns...)...)
	if err != nil {
		return "", err
	}
	var refs, wanted strings.Builder
	fmt.Fprintf(&wanted, "%s\n%s\n", p.commit, p.tree)
	for _, line := range git.Lines(listed) {
		if ref, isPlain := strings.CutSuffix(line, " "); isPlain {
			refs.WriteString(ref + "\n")
			wanted.WriteString(ref[:len(p.commit)] + "\n")
		}
	}
	// The deltas that the source has are used again, and no time is spent on finding more.
	args := []string{"pack-objects", "--quiet", "--window=0", "--delta-base-offset", filepath.Join(p.staging.Objects, "pack", "pack")}
	if len(p.settings.promisors) == 0 {
		_, err = p.staging.Feed(ctx, wanted.String(), append(args, "--revs")...)
		return refs.String(), err
	}
	// Only rev-list can pass over the trees that a partial clone lacks.
	present, to := io.Pipe()
	defer present.Close()
	go func() {
		to.CloseWithError(p.staging.Stream(ctx, strings.NewReader(wanted.String()), to,
			"rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"))
	}()
	return refs.String(), p.staging.Stream(ctx, present, nil, args...)
}

// packSubmodules returns the paths of the submodules that it packed.
func (p *packer) packSubmodules(ctx context.Context) (packed []string, err error) {
	var missing []string
	for _, entry := range p.submodules {
		inside := path.Join(p.path, entry.name)
		source, found := git.FindAt(ctx, filepath.Join(p.source.Dir, entry.name))
		if !found || !source.Succeeds(ctx, "cat-file", "-e", entry.id) {
			missing = append(missing, inside)
			continue
		}
		nested := packer{Package: p.Package, source: source, options: p.options, path: inside, commit: entry.id}
		if err := nested.pack(ctx); err != nil {
			return nil, fmt.Errorf("the submodule %s: %w", inside, err)
		}
		packed = append(packed, entry.name)
	}
	if len(missing) > 0 {
		p.notef(`these submodules are empty in the sandbox, because they are not on this machine: %s ("git submodule update --init" gets them)`,
			text.ShortList(missing))
	}
	return packed, nil
}

// readIndex makes the index, and finds the files that need more than their objects.
func (p *packer) readIndex(ctx context.Context) error {
	// This also refuses a tree with a path that leads out of the checkout.
	if _, err := p.staging.Output(ctx, "read-tree", p.tree); err != nil {
		return err
	}
	listing, to := io.Pipe()
	defer listing.Close()
	go func() { to.CloseWithError(p.staging.Stream(ctx, nil, to, "ls-files", "--stage", "-z")) }()
	for lines := bufio.NewReader(listing); ; {
		line, err := lines.ReadString(0)
		if errors.Is(err, io.EOF) {
			return p.addLFSObjects(ctx)
		}
		if err != nil {
			return err
		}
		// A line is "MODE ID STAGE", a tab, and the name.
		facts, name, _ := strings.Cut(strings.TrimSuffix(line, "\x00"), "\t")
		if facts, isSubmodule := strings.CutPrefix(facts, "160000 "); isSubmodule {
			p.submodules = append(p.submodules, submodule{name: name, id: facts[:len(p.commit)]})
		}
		p.hasAttributes = p.hasAttributes || path.Base(name) == ".gitattributes"
	}
}

// finish turns the staging repository into one that stands alone, and moves it to its place in the package.
func (p *packer) finish(refs string, submodules []string) error {
	files := map[string]string{"config": p.config(submodules), "packed-refs": refs, "HEAD": p.commit + "\n"}
	packs, err := fs.Glob(os.DirFS(p.staging.Path(".")), "objects/pack/*.pack")
	// This tells git that the objects which the pack lacks are on a remote.
	if len(p.settings.promisors) > 0 && len(packs) > 0 {
		files[strings.TrimSuffix(packs[0], ".pack")+".promisor"] = ""
	}
	failures := []error{err, os.Remove(p.staging.Path("objects/info/alternates")), os.RemoveAll(p.staging.Path("snapshot"))}
	for _, dir := range []string{"refs/heads/harness", "refs/tags", "info", "hooks"} {
		failures = append(failures, os.MkdirAll(p.staging.Path(dir), 0o700))
	}
	for name, content := range files {
		failures = append(failures, os.WriteFile(p.staging.Path(name), []byte(content), 0o600))
	}
	place := filepath.Join(p.dir, p.path)
	return errors.Join(append(failures, os.MkdirAll(place, 0o700), os.Rename(p.staging.Path("."), filepath.Join(place, ".git")))...)
}
