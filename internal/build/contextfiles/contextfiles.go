// Package contextfiles lists the files that a build takes from a directory, with their modes and the hashes of their content.
package contextfiles

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Selection is the part of a directory that a build copies.
type Selection struct {
	Dir string
	// Paths are the sources of COPY, ADD and RUN --mount, which may have wildcards. None means the whole directory.
	Paths []string
	// IgnoreFile, if it exists, is used in place of the directory's .dockerignore.
	IgnoreFile string
}

// File is a file, a directory or a link.
type File struct {
	// Path has forward slashes, and is relative to the directory.
	Path string
	Mode fs.FileMode
	// Hash is of a file's content or a link's target, and is empty for anything else.
	Hash string
	// Size, Modified and Changed tell whether Hash still holds, without the file being read again.
	Size, Modified, Changed int64
}

// Listing is the files of a selection, each directory's in the order of their names.
type Listing []File

// Digest sums up paths, modes and content. It leaves out times and owners, as BuildKit's cache does.
func (l Listing) Digest() string {
	return l.digest(func(record []byte, file *File) []byte { return append(record, file.Hash...) })
}

// statDigest changes whenever a file is touched.
func (l Listing) statDigest() string {
	return l.digest(func(record []byte, file *File) []byte {
		for _, number := range []int64{file.Size, file.Modified, file.Changed} {
			record = binary.BigEndian.AppendUint64(record, uint64(number))
		}
		return record
	})
}

func (l Listing) digest(appendRest func(record []byte, file *File) []byte) string {
	hash := sha256.New()
	var record []byte
	for i := range l {
		record = append(append(record[:0], l[i].Path...), 0)
		record = appendRest(binary.BigEndian.AppendUint32(record, uint32(l[i].Mode)), &l[i])
		hash.Write(record)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// ChangesSince names each file that is different, new or gone.
func (l Listing) ChangesSince(earlier Listing) []string {
	var changes []string
	before := earlier.byPath()
	for _, file := range l {
		switch old := before[file.Path]; {
		case old == nil:
			changes = append(changes, file.Path+" (new)")
		case old.Hash != file.Hash:
			changes = append(changes, file.Path)
		case old.Mode != file.Mode:
			changes = append(changes, file.Path+" (mode)")
		}
		delete(before, file.Path)
	}
	for path := range before {
		changes = append(changes, path+" (gone)")
	}
	slices.Sort(changes)
	return changes
}

func (l Listing) byPath() map[string]*File {
	index := make(map[string]*File, len(l))
	for i := range l {
		index[l[i].Path] = &l[i]
	}
	return index
}

// clockStep is the coarsest clock of a common file system. A file that is younger could change again without its times moving.
const clockStep = 2 * time.Second

// List reads a selection. It reads the content only of the files that have been touched since the cache last saw them.
func (c Cache) List(ctx context.Context, s Selection) (Listing, error) {
	began := time.Now()
	files, err := walk(ctx, s)
	if err != nil {
		return nil, err
	}
	return files, c.addHashes(ctx, s, files, began)
}

// Digest is that of List's result. While no file has been touched, it does not even load their hashes.
func (c Cache) Digest(ctx context.Context, s Selection) (string, error) {
	began := time.Now()
	files, err := walk(ctx, s)
	if err != nil {
		return "", err
	}
	if summary, _ := c.read(s.key() + summarySuffix); len(summary) > 0 {
		if digest, untouched := strings.CutPrefix(string(summary), files.statDigest()); untouched {
			return digest, nil
		}
	}
	err = c.addHashes(ctx, s, files, began)
	return files.Digest(), err
}

// addHashes completes the listing of a walk that started at began.
func (c Cache) addHashes(ctx context.Context, s Selection, files Listing, began time.Time) error {
	tooYoung := func(f File) bool { return max(f.Modified, f.Changed) > began.Add(-clockStep).UnixNano() }
	if unread := files.reuseHashes(c.load(s.key())); len(unread) > 0 {
		err := hashAll(ctx, s.Dir, unread)
		// What was read before a failure is saved too, so that a large directory gets done over several tries.
		c.save(s.key(), slices.DeleteFunc(slices.Clone(files), tooYoung))
		if err != nil {
			return err
		}
	}
	summary := files.statDigest() + files.Digest()
	if old, _ := c.read(s.key() + summarySuffix); string(old) != summary && !slices.ContainsFunc(files, tooYoung) {
		c.write(s.key()+summarySuffix, []byte(summary))
	}
	return nil
}

// reuseHashes takes the hashes of untouched files from an earlier listing, and returns the files that are left to read.
func (l Listing) reuseHashes(earlier Listing) (unread []*File) {
	var index map[string]*File
	for i := range l {
		file := &l[i]
		if !file.Mode.IsRegular() && file.Mode.Type() != fs.ModeSymlink {
			continue
		}
		var old *File
		// As long as no file has come or gone, the two are in step, and no index has to be made.
		if i < len(earlier) && earlier[i].Path == file.Path {
			old = &earlier[i]
		} else {
			if index == nil {
				index = earlier.byPath()
			}
			old = index[file.Path]
		}
		if old != nil && old.Mode == file.Mode && old.Size == file.Size && old.Modified == file.Modified && old.Changed == file.Changed {
			file.Hash = old.Hash
		}
		if file.Hash == "" {
			unread = append(unread, file)
		}
	}
	return unread
}

func hashAll(ctx context.Context, dir string, files []*File) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := min(len(files), 2*runtime.GOMAXPROCS(0))
	for worker := range workers {
		group.Go(func() (err error) {
			buffer := make([]byte, 128<<10)
			for i := worker; i < len(files) && err == nil; i += workers {
				files[i].Hash, err = hashOf(ctx, filepath.Join(dir, files[i].Path), files[i].Mode, buffer)
			}
			return err
		})
	}
	return group.Wait()
}

func hashOf(ctx context.Context, path string, mode fs.FileMode, buffer []byte) (string, error) {
	if mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		sum := sha256.Sum256([]byte(target))
		return string(sum[:16]), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.CopyBuffer(hash, cancellable{ctx, file}, buffer); err != nil {
		return "", err
	}
	return string(hash.Sum(nil)[:16]), nil
}

// cancellable stops the reading of a file of many gigabytes.
type cancellable struct {
	ctx  context.Context
	file *os.File
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.file.Read(p)
}
