package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
)

// Checkout is a directory that has a copy of the project.
type Checkout struct {
	Dir string
	// Version is the one that its files set. It is empty if they set none, or if the directory is gone.
	Version string
	// Err is why its files cannot be read.
	Err error
}

// OwnCheckout is the checkout that the configuration was read from.
func (c *Config) OwnCheckout() Checkout {
	return Checkout{Dir: realPath(c.Root), Version: c.versionInFiles}
}

// OtherWorktrees finds the project at the same place in each, since harness.yaml need not be at a repository's top.
func (c *Config) OtherWorktrees() []Checkout {
	own := realPath(c.Root)
	top, others := worktrees(own)
	below, _ := filepath.Rel(top, own)
	var all []Checkout
	for _, other := range others {
		checkout := ReadCheckout(realPath(filepath.Join(other, below)))
		if checkout.Err == nil && exists(checkout.Dir) {
			checkout.Version = cmp.Or(checkout.Version, defaultVersion)
		}
		if checkout.Dir != own {
			all = append(all, checkout)
		}
	}
	return all
}

// ReadCheckout reads the version of the checkout in dir.
func ReadCheckout(dir string) Checkout {
	version, err := versionAt(dir)
	return Checkout{Dir: dir, Version: version, Err: err}
}

// versionAt reads nothing but the version, so that a mistake elsewhere in another branch's file does not matter.
func versionAt(dir string) (string, error) {
	other := &Config{Root: dir, sources: map[string]string{}}
	for _, name := range FileNames {
		content, err := readText(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		doc := &document{name: name, sources: other.sources}
		for _, e := range doc.parse(content).entries() {
			if e.key == "version" && !isNull(e.value.node) {
				other.Version = parsed(e.value, ParseVersion)
			}
		}
		if doc.err != nil {
			return "", doc.err
		}
	}
	if other.Version != "" {
		return other.Version, nil
	}
	err := other.readRazzou()
	return other.Version, err
}

// realPath gives a directory one name, however it was reached.
func realPath(dir string) string {
	resolved, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(resolved, dir)
}
