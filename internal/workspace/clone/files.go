package clone

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
)

// treeEntry is a file, a link or a submodule.
type treeEntry struct{ mode, id, name string }

// The modes of git's entries.
const (
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// addFiles adds the working files. They go from git's objects straight into the archive, because writing them to
// this machine's disk first would take as long as all the rest.
func (p *packer) addFiles(ctx context.Context) error {
	// This also refuses a tree with a path that leads out of the checkout.
	if _, err := p.staging.Output(ctx, "read-tree", p.tree); err != nil {
		return err
	}
	special, err := p.findSpecialFiles(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// pipe runs git, and returns its output.
	pipe := func(stdin io.Reader, args ...string) *io.PipeReader {
		output, to := io.Pipe()
		group.Go(func() error {
			err := p.staging.Stream(ctx, stdin, to, args...)
			to.CloseWithError(err)
			return err
		})
		return output
	}
	// Two listings of the index have the same order, so each entry of one meets its content from the other.
	listing, forIDs := pipe(nil, "ls-files", "--stage", "-z"), pipe(nil, "ls-files", "--stage", "-z")
	ids, toIDs := io.Pipe()
	contents := pipe(ids, "cat-file", "--batch", "--buffer")
	group.Go(func() error {
		buffered := bufio.NewWriter(toIDs)
		err := eachEntry(forIDs, func(entry treeEntry) (err error) {
			if entry.mode != modeSubmodule {
				_, err = buffered.WriteString(entry.id + "\n")
			}
			return err
		})
		return errors.Join(err, buffered.Flush(), toIDs.Close())
	})
	objects := bufio.NewReaderSize(contents, 64<<10)
	err = eachEntry(listing, func(entry treeEntry) error { return p.addEntry(entry, objects, special) })
	if err == nil {
		_, err = io.Copy(io.Discard, objects)
	}
	for _, reader := range []*io.PipeReader{listing, forIDs, ids, contents} {
		reader.Close()
	}
	if len(special.lfsMissing) > 0 {
		p.notef(`the sandbox has only pointers for these Git LFS files, because their content is not on this machine: %s ("git lfs fetch" gets it)`,
			text.ShortList(special.lfsMissing))
	}
	return cmp.Or(err, group.Wait())
}

func eachEntry(listing io.Reader, visit func(treeEntry) error) error {
	for lines := bufio.NewReader(listing); ; {
		line, err := lines.ReadString(0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		// A line is "MODE ID STAGE", a tab, and the name.
		facts, name, _ := strings.Cut(strings.TrimSuffix(line, "\x00"), "\t")
		mode, facts, _ := strings.Cut(facts, " ")
		id, _, _ := strings.Cut(facts, " ")
		if err := visit(treeEntry{mode: mode, id: id, name: name}); err != nil {
			return err
		}
	}
}

func (p *packer) addEntry(entry treeEntry, objects *bufio.Reader, special *specialFiles) error {
	name := path.Join(p.path, entry.name)
	if entry.mode == modeSubmodule {
		p.submodules = append(p.submodules, entry)
		return p.archive.dir(name)
	}
	header, err := objects.ReadString('\n')
	if err != nil {
		return err
	}
	size, err := strconv.ParseInt(strings.TrimPrefix(strings.TrimSpace(header), entry.id+" blob "), 10, 64)
	if err != nil {
		return fmt.Errorf("the repository lacks the content of %s", name)
	}
	mode, content := int64(plainMode), io.LimitReader(objects, size)
	if entry.mode == modeExecutable {
		mode = executableMode
	}
	switch {
	case entry.mode == modeLink:
		target, readErr := io.ReadAll(io.LimitReader(content, 4096))
		err = cmp.Or(readErr, p.archive.header(tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: string(target), Mode: 0o777}))
	case special.inLFS[entry.name] && size < longestPointer:
		err = p.addLFSFile(name, mode, content, special)
	case special.converted[entry.name]:
		err = p.archive.copy(name, mode, filepath.Join(p.staging.Dir, entry.name))
	default:
		err = p.archive.file(name, mode, size, content)
	}
	if err != nil {
		return err
	}
	// A line break follows each object.
	_, err = io.Copy(io.Discard, io.MultiReader(content, io.LimitReader(objects, 1)))
	return err
}

// specialFiles are those whose attributes make the working file differ from the object.
type specialFiles struct {
	inLFS map[string]bool
	// converted are written out in the staging repository, for their line endings, encoding or $Id$.
	converted map[string]bool

	lfsObjects string
	lfsAdded   map[string]bool
	lfsMissing []string
}

func (p *packer) findSpecialFiles(ctx context.Context) (*specialFiles, error) {
	special := &specialFiles{inLFS: map[string]bool{}, converted: map[string]bool{}, lfsAdded: map[string]bool{}}
	attributeFiles, err := p.staging.Output(ctx, "ls-files", "--", ":(glob)**/.gitattributes")
	if err != nil || attributeFiles == "" {
		return special, err
	}
	inLFS, err := p.staging.Output(ctx, "ls-files", "-z", "--", ":(attr:filter=lfs)")
	if err != nil {
		return nil, err
	}
	for _, name := range git.Fields(inLFS) {
		special.inLFS[name] = true
	}
	if p.usesLFS = inLFS != ""; p.usesLFS {
		special.lfsObjects = git.LFSObjects(ctx, p.source.CommonDir)
	}
	converted, err := p.staging.Output(ctx, "ls-files", "-z", "--", ":(exclude,attr:!working-tree-encoding)")
	if err != nil {
		return nil, err
	}
	more, err := p.staging.Output(ctx, "ls-files", "-z", "--", ":(attr:eol=crlf)", ":(attr:ident)")
	if converted += more; err != nil || converted == "" {
		return special, err
	}
	for _, name := range git.Fields(converted) {
		special.converted[name] = true
	}
	_, err = p.staging.Feed(ctx, converted, "checkout-index", "--force", "-z", "--stdin")
	return special, err
}

// longestPointer is the limit that Git LFS sets for the file that stands in for a large one.
const longestPointer = 1024

var lfsPointer = regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`)

// addLFSFile adds the content twice, as Git LFS stores it: as the working file, and as the object to restore that from.
func (p *packer) addLFSFile(name string, mode int64, content io.Reader, special *specialFiles) error {
	pointer, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	if match := lfsPointer.FindSubmatch(pointer); match != nil {
		object := git.LFSPath(string(match[1]))
		stored := filepath.Join(special.lfsObjects, object)
		if _, err := os.Stat(stored); err == nil {
			if !special.lfsAdded[object] {
				special.lfsAdded[object], err = true, p.archive.copy(path.Join(p.path, ".git/lfs/objects", object), plainMode, stored)
			}
			return cmp.Or(err, p.archive.copy(name, mode, stored))
		}
		special.lfsMissing = append(special.lfsMissing, name)
	}
	return p.archive.file(name, mode, int64(len(pointer)), bytes.NewReader(pointer))
}
