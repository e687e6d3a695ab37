package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
)

// Checkout is a directory that has a copy of the project. An image is kept while any checkout uses its version.
type Checkout struct {
	Dir string
	// Version is the one that its files set. It is empty if they set none, or if the directory no longer exists.
	Version string
	// Err says why its files cannot be read.
	Err error
}

// OwnCheckout is the checkout that the configuration was read from.
func (c *Config) OwnCheckout() Checkout {
	return Checkout{Dir: realPath(c.Root), Version: c.versionInFiles}
}

// OtherWorktrees reads the project in each other worktree of its git repository.
// A worktree whose files set no version has the default version.
func (c *Config) OtherWorktrees() []Checkout {
	own := realPath(c.Root)
	top, inGit := gitTop(own)
	if !inGit {
		return nil
	}
	// The project may be in a subdirectory of the repository.
	subdirectory, _ := filepath.Rel(top, own)
	var others []Checkout
	for _, worktree := range gitWorktrees(top) {
		dir := realPath(filepath.Join(worktree, subdirectory))
		if dir == own {
			continue
		}
		checkout := ReadCheckout(dir)
		if checkout.Err == nil && exists(dir) {
			checkout.Version = cmp.Or(checkout.Version, defaultVersion)
		}
		others = append(others, checkout)
	}
	return others
}

// ReadCheckout reads the version of the checkout in dir.
func ReadCheckout(dir string) Checkout {
	version, err := readVersion(dir)
	return Checkout{Dir: dir, Version: version, Err: err}
}

// readVersion reads no other key, so that a mistake elsewhere in another branch's file does not matter.
func readVersion(dir string) (string, error) {
	other := newConfig(dir)
	for _, name := range FileNames {
		content, err := ReadText(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		doc := &document{name: name, sources: other.sources}
		for _, e := range doc.parse(content).entries() {
			if e.key == "version" && !isNull(e.node) {
				other.Version = parseValue(e.value, ParseVersion)
			}
		}
		if doc.err != nil {
			return "", doc.err
		}
	}
	if other.Version != "" {
		return other.Version, nil
	}
	err := other.readRazzouFile()
	return other.Version, err
}

// realPath resolves symbolic links, so that a directory has the same name however it was reached.
func realPath(dir string) string {
	resolved, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(resolved, dir)
}
