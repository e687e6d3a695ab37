package clone

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// lfsFilter stands in for Git LFS in an image that lacks it. Otherwise git would see every LFS file as changed.
//
//go:embed lfs.sh
var lfsFilter string

// lfsPointer matches the name of a file, and the line in it that names its content.
var lfsPointer = lazy.Regexp("([^\x00]+)\x00oid sha256:([0-9a-f]{64})\n?")

// addLFSObjects adds the content of the Git LFS files that are on this machine. The filter then finds it.
func (p *packer) addLFSObjects(ctx context.Context) error {
	const inLFS = ":(attr:filter=lfs)"
	if !p.hasAttributes {
		return nil
	}
	if listed, err := p.staging.Output(ctx, "ls-files", "--", inLFS); err != nil || listed == "" {
		return err
	}
	p.usesLFS = true
	// git grep also fails if it finds nothing. A file that is missed here stays a pointer.
	pointers, _ := p.staging.Output(ctx, "grep", "--cached", "-z", "--text", "-E", "^oid sha256:[0-9a-f]{64}$", "--", inLFS)
	store := git.LFSObjects(ctx, p.source.CommonDir)
	var missing []string
	for _, match := range lfsPointer().FindAllStringSubmatch(pointers, -1) {
		object := git.LFSPath(match[2])
		switch err := copyFile(filepath.Join(store, object), p.staging.Path("lfs/objects/"+object)); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, path.Join(p.path, match[1]))
		case err != nil:
			return err
		}
	}
	if len(missing) > 0 {
		p.notef(`the sandbox has only pointers for these Git LFS files, because their content is not on this machine: %s ("git lfs fetch" gets it)`,
			text.ShortList(missing))
	}
	return os.WriteFile(p.staging.Path("harness-lfs"), []byte(lfsFilter), 0o600)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
