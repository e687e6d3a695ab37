package contextfiles

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"time"
)

// timeResolution is the largest step in which a common file system records times. A file that was written more
// recently than this could be written again and keep the same times, so its hash is not cached.
const timeResolution = 2 * time.Second

// List lists a selection. It reads a file's content only if the file has been touched since its hash was cached.
func (c Cache) List(ctx context.Context, s Selection) (Listing, error) {
	began := time.Now()
	files, err := walk(ctx, s)
	if err != nil {
		return nil, err
	}
	return files, c.addHashes(ctx, s, files, began)
}

// Digest returns the digest of what List would return. It is faster than List if no file has been touched,
// because it then does not load the cached hashes.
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

// addHashes sets the hashes in the result of a walk that started at began, and updates the cache.
func (c Cache) addHashes(ctx context.Context, s Selection, files Listing, began time.Time) error {
	tooRecent := func(f File) bool { return max(f.Modified, f.Changed) > began.Add(-timeResolution).UnixNano() }
	if unread := files.reuseHashes(c.load(s.key())); len(unread) > 0 {
		err := hashAll(ctx, s.Dir, unread)
		// The hashes are saved even after an error or a timeout, so that the next try can continue from here.
		c.save(s.key(), slices.DeleteFunc(slices.Clone(files), tooRecent))
		if err != nil {
			return err
		}
	}
	summary := files.statDigest() + files.Digest()
	cached, _ := c.read(s.key() + summarySuffix)
	if string(cached) != summary && !slices.ContainsFunc(files, tooRecent) {
		c.write(s.key()+summarySuffix, []byte(summary))
	}
	return nil
}

// reuseHashes copies the hashes of untouched files from an earlier listing, and returns the files that must be read.
func (l Listing) reuseHashes(earlier Listing) (unread []*File) {
	var index map[string]*File
	for i := range l {
		file := &l[i]
		if !file.Mode.IsRegular() && file.Mode.Type() != fs.ModeSymlink {
			continue
		}
		var old *File
		// Unless a file was added or removed, both listings have the same order, and no index is needed.
		if i < len(earlier) && earlier[i].Path == file.Path {
			old = &earlier[i]
		} else {
			if index == nil {
				index = earlier.byPath()
			}
			old = index[file.Path]
		}
		if old != nil && file.hasStatOf(old) {
			file.Hash = old.Hash
		}
		if file.Hash == "" {
			unread = append(unread, file)
		}
	}
	return unread
}

func (f *File) hasStatOf(other *File) bool {
	return f.Mode == other.Mode && f.Size == other.Size && f.Modified == other.Modified && f.Changed == other.Changed
}
