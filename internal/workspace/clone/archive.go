package clone

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// writeFilesScript writes the working files in each directory that it is given. git does that several times faster
// than an engine unpacks them, and leaves an index from which it can later tell quickly that they are unchanged.
// The image's own git settings are left out, because Git LFS would try to download what is missing.
const writeFilesScript = `command -v git >/dev/null || exit 127
for variable in $(git rev-parse --local-env-vars); do unset "$variable"; done
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null HOME=/nonexistent
for dir; do git -C "$dir" -c checkout.workers=4 checkout-index --all --force --index || exit 1; done
: >"$1/` + backend.CheckoutReady + `"`

// At returns the package as a checkout at a path in a sandbox.
func (p *Package) At(dir string) *backend.Checkout {
	checkout := &backend.Checkout{Path: dir, Script: writeFilesScript}
	for _, start := range p.Origin.Repositories {
		checkout.Args = append(checkout.Args, path.Join(dir, start.Path))
	}
	checkout.Archive = func(ctx context.Context, to io.Writer, recipient backend.Recipient) error {
		if recipient.LacksGit {
			if p.writeFiles.Do(func() { p.filesErr = p.writeFilesHere(ctx) }); p.filesErr != nil {
				return p.filesErr
			}
		}
		return archive{tar.NewWriter(to), p, path.Base(dir), recipient}.write()
	}
	return checkout
}

func (p *Package) writeFilesHere(ctx context.Context) error {
	for _, start := range p.Origin.Repositories {
		repository := git.Repository{Dir: filepath.Join(p.dir, start.Path)}.Isolated()
		if _, err := repository.Output(ctx, "checkout-index", "--all", "--force"); err != nil {
			return err
		}
	}
	return nil
}

// archive is a package on its way to one sandbox, whose user owns every file.
type archive struct {
	entries   *tar.Writer
	of        *Package
	top       string
	recipient backend.Recipient
}

func (a archive) write() error {
	files := os.DirFS(a.of.dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !a.wants(name) {
			return err
		}
		return a.addFile(files, name, entry)
	})
	if err != nil {
		return err
	}
	for _, dir := range a.recipient.Directories {
		if err := a.add(tar.Header{Name: dir, Typeflag: tar.TypeDir, Mode: 0o755}, strings.NewReader("")); err != nil {
			return err
		}
	}
	branch := "refs/heads/" + git.BranchOf(a.recipient.Name)
	for name, line := range map[string]string{branch: a.of.Origin.Repositories[0].Commit, "HEAD": "ref: " + branch, "harness-branch": branch} {
		if err := a.add(tar.Header{Name: ".git/" + name, Mode: 0o644, Size: int64(len(line) + 1)}, strings.NewReader(line+"\n")); err != nil {
			return err
		}
	}
	if a.recipient.LacksGit {
		if err := a.add(tar.Header{Name: backend.CheckoutReady, Mode: 0o644}, strings.NewReader("")); err != nil {
			return err
		}
	}
	return a.entries.Close()
}

// wants is true of the git directories and the directories above them, and of the working files if they are needed.
func (a archive) wants(name string) bool {
	return a.recipient.LacksGit || slices.ContainsFunc(a.of.Origin.Repositories, func(start Start) bool {
		file, gitDir := path.Join("/", name), path.Join("/", start.Path, ".git")
		return backend.IsWithin(file, gitDir) || backend.IsWithin(gitDir, file)
	})
}

func (a archive) addFile(files fs.FS, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := tar.Header{Name: name, Mode: 0o644}
	if info.IsDir() || info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = fs.ReadLink(files, name); err != nil {
			return err
		}
	default:
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Size = info.Size()
		return a.add(header, file)
	}
	return a.add(header, strings.NewReader(""))
}

func (a archive) add(header tar.Header, content io.Reader) error {
	header.Name, header.Uid, header.Gid = path.Join(a.top, header.Name), a.recipient.UID, a.recipient.GID
	// The engine's clock may be a little behind, and make complains of files from the future.
	header.ModTime = time.Now().Add(-time.Minute)
	if err := a.entries.WriteHeader(&header); err != nil {
		return err
	}
	_, err := io.Copy(a.entries, content)
	return err
}
