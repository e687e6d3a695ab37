package contextfiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// Cache is the path of a directory in which listings are stored. It only saves time and makes messages more exact,
// so a failure to read or write it is ignored. If the path is empty, nothing is stored.
type Cache string

// forgetAfter keeps the cache from growing for ever on a machine where checkouts are often created and deleted.
const forgetAfter = 30 * 24 * time.Hour

// summarySuffix ends the name of the file that contains a listing's statDigest followed by its Digest.
const summarySuffix = ".summary"

func (s Selection) key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", s))
	return hex.EncodeToString(sum[:12])
}

// Remember stores the listing that an image was built from, and removes that of the previous build.
func (c Cache) Remember(s Selection, built Listing) {
	name := s.key() + "-" + built.Digest()
	if _, err := os.Stat(filepath.Join(string(c), name)); err != nil {
		c.remove(func(other os.DirEntry) bool { return strings.HasPrefix(other.Name(), s.key()+"-") })
		c.save(name, built)
	}
}

// Recall returns the remembered listing with that digest.
func (c Cache) Recall(s Selection, digest string) (Listing, bool) {
	// The digest comes from an image, so it could contain a path that leads out of the cache.
	built := c.load(s.key() + "-" + filepath.Base(digest))
	return built, built.Digest() == digest
}

func (c Cache) load(name string) Listing {
	var files Listing
	content, err := c.read(name)
	if err != nil || gob.NewDecoder(bytes.NewReader(content)).Decode(&files) != nil {
		return nil
	}
	return files
}

func (c Cache) save(name string, files Listing) {
	var content bytes.Buffer
	if gob.NewEncoder(&content).Encode(files) == nil {
		c.write(name, content.Bytes())
	}
}

func (c Cache) read(name string) ([]byte, error) {
	if c == "" {
		return nil, os.ErrNotExist
	}
	return os.ReadFile(filepath.Join(string(c), name))
}

func (c Cache) write(name string, content []byte) {
	if c == "" || os.MkdirAll(string(c), 0o700) != nil {
		return
	}
	_ = atomicwriter.WriteFile(filepath.Join(string(c), name), content, 0o600)
	c.remove(func(other os.DirEntry) bool {
		info, err := other.Info()
		return err == nil && time.Since(info.ModTime()) > forgetAfter
	})
}

// remove deletes only files with the cache's own form of name, because the directory may be shared.
func (c Cache) remove(unwanted func(os.DirEntry) bool) {
	entries, _ := os.ReadDir(string(c))
	for _, entry := range entries {
		if cacheFileName().MatchString(entry.Name()) && unwanted(entry) {
			_ = os.Remove(filepath.Join(string(c), entry.Name()))
		}
	}
}

var cacheFileName = lazy.Regexp(`^[0-9a-f]{24}(-[0-9a-f]{32}|\.summary)?$`)
