package contextfiles

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// Cache is a directory that remembers listings. It only saves time and adds detail, so a failure to read
// or write it is no error. An empty Cache remembers nothing.
type Cache string

// forgetAfter bounds the cache where checkouts come and go.
const forgetAfter = 30 * 24 * time.Hour

// summarySuffix names the file that holds a listing's statDigest, and then its Digest.
const summarySuffix = ".summary"

func (s Selection) key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", s))
	return hex.EncodeToString(sum[:12])
}

// Remember keeps the listing that an image was built from, in place of the one before it.
func (c Cache) Remember(s Selection, built Listing) {
	name := s.key() + "-" + built.Digest()
	if _, err := os.Stat(filepath.Join(string(c), name)); err != nil {
		c.remove(func(other os.DirEntry) bool { return strings.HasPrefix(other.Name(), s.key()+"-") })
		c.save(name, built)
	}
}

// Recall returns the remembered listing with that digest.
func (c Cache) Recall(s Selection, digest string) (Listing, bool) {
	// The digest comes from an image, so it is not trusted to be a file's name.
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

// remove never touches a file that is not named as the cache's own are, in case the directory is shared.
func (c Cache) remove(unwanted func(os.DirEntry) bool) {
	entries, _ := os.ReadDir(string(c))
	for _, entry := range entries {
		if ownName.MatchString(entry.Name()) && unwanted(entry) {
			_ = os.Remove(filepath.Join(string(c), entry.Name()))
		}
	}
}

var ownName = regexp.MustCompile(`^[0-9a-f]{24}(-[0-9a-f]{32}|\.summary)?$`)
