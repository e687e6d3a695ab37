// Package gitrepo reads what identifies a git repository, and the history of a file in it.
//
// It reads git's files where that is enough, because starting git takes longer than most commands of the plugin.
package gitrepo

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// Repository is the repository around a directory.
type Repository struct {
	// Below is the directory's path inside the worktree, with forward slashes. It is "." at the top.
	Below string

	dir, top string
	// common is the directory that all worktrees share. In a plain clone, it is .git.
	common string
}

// Find returns the repository that a directory is in.
func Find(dir string) (Repository, bool) {
	if _, err := os.Stat(dir); err != nil {
		return Repository{}, false
	}
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			gitDir := cmp.Or(follow(top, ".git", "gitdir:"), filepath.Join(top, ".git"))
			below, _ := filepath.Rel(top, dir)
			return Repository{Below: filepath.ToSlash(below), dir: dir, top: top, common: cmp.Or(follow(gitDir, "commondir", ""), gitDir)}, true
		}
		if filepath.Dir(top) == top {
			return Repository{}, false
		}
	}
}

// follow reads a file that contains a path. It returns "" if there is no such file.
func follow(dir, name, prefix string) string {
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return ""
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Shallow reports whether the repository lacks the start of its history.
func (r Repository) Shallow() bool {
	_, err := os.Stat(filepath.Join(r.common, "shallow"))
	return err == nil
}

// A submodule's address is in the same file, and must not be taken for a remote's.
var remoteURL = lazy.Regexp(`(?m)^\s*\[remote "[^\n]*\n(?:[^\[]*?\n)?\s*url\s*=\s*"?([^"\r\n]+)`)

// Addresses lists the places that the repository can be cloned from: its own paths, and its remotes.
// Each has one form, however it was written. A local one is an absolute path, and any other is HOST/PATH.
func (r Repository) Addresses() []string {
	addresses := []string{r.normalise(r.top), r.normalise(r.common)}
	settings, _ := os.ReadFile(filepath.Join(r.common, "config"))
	for _, match := range remoteURL().FindAllSubmatch(settings, -1) {
		addresses = append(addresses, r.normalise(strings.TrimSpace(string(match[1]))))
	}
	return addresses
}

// networkAddress matches a URL, and the form USER@HOST:PATH. A host has two letters or more, unlike a Windows drive.
var networkAddress = lazy.Regexp(`^(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?|(?:[^/:]*@)?([^/:]{2,}):)/*(.*)$`)

func (r Repository) normalise(address string) string {
	path, isFile := strings.CutPrefix(address, "file://")
	if parts := networkAddress().FindStringSubmatch(address); parts != nil && !isFile {
		path = strings.ToLower(parts[1] + parts[2] + "/" + parts[3])
		return strings.TrimSuffix(strings.TrimRight(path, "/"), ".git")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.top, path)
	}
	resolved, _ := filepath.EvalSymlinks(path)
	if path = filepath.Clean(cmp.Or(resolved, path)); filepath.Base(path) == ".git" {
		return filepath.Dir(path)
	}
	return path
}
