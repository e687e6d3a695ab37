// Package contextfiles lists the files that a build copies from a directory, with their modes and the hashes of
// their content. Comparing two listings shows whether an image is stale.
package contextfiles

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"slices"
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
	// While Size, Modified (mtime) and Changed (ctime) stay the same, Hash is still right and the file need not be read.
	Size, Modified, Changed int64
}

// Listing is the files of a selection. The files of each directory are sorted by name.
type Listing []File

// Digest is a hash of the paths, modes and content. It leaves out times and owners, as BuildKit's cache does.
func (l Listing) Digest() string {
	return l.digest(func(record []byte, file *File) []byte { return append(record, file.Hash...) })
}

// statDigest is a hash of the paths, modes, sizes and times. It changes whenever a file is touched.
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
