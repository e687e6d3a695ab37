package config

import (
	"os"
	"path/filepath"
	"strings"
)

// This file reads git's own files, because starting git would take longer than most commands do.

// gitTop returns the top directory of the git worktree that dir is in.
func gitTop(dir string) (top string, inGit bool) {
	for candidate := range dirAndParents(dir) {
		if exists(filepath.Join(candidate, ".git")) {
			return candidate, true
		}
	}
	return "", false
}

// gitRepositoryName returns the directory name of the repository that dir is in. It is the same in every worktree.
func gitRepositoryName(dir string) (name string, inGit bool) {
	top, inGit := gitTop(dir)
	if !inGit {
		return "", false
	}
	// A submodule's .git is also a file, but only that of a linked worktree leads to a commondir.
	gitDir, _ := readPathFile(top, ".git", "gitdir:")
	commonDir, isLinked := readPathFile(gitDir, "commondir", "")
	switch {
	case !isLinked:
		return filepath.Base(top), true
	case strings.HasPrefix(filepath.Base(commonDir), "."):
		return filepath.Base(filepath.Dir(commonDir)), true
	}
	return strings.TrimSuffix(filepath.Base(commonDir), ".git"), true
}

// gitWorktrees takes the top directory of one worktree, and returns those of all the repository's worktrees.
func gitWorktrees(top string) []string {
	gitDir, isFile := readPathFile(top, ".git", "gitdir:")
	if !isFile {
		gitDir = filepath.Join(top, ".git")
	}
	commonDir, isLinked := readPathFile(gitDir, "commondir", "")
	if !isLinked {
		commonDir = gitDir
	}
	var tops []string
	// A bare repository has no worktree of its own.
	if filepath.Base(commonDir) == ".git" {
		tops = append(tops, filepath.Dir(commonDir))
	}
	linked, _ := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	for _, worktree := range linked {
		dotGit, found := readPathFile(filepath.Join(commonDir, "worktrees", worktree.Name()), "gitdir", "")
		if found {
			tops = append(tops, filepath.Dir(dotGit))
		}
	}
	return tops
}

// readPathFile reads a file in dir whose content is a prefix and a path. It returns that path, made absolute.
func readPathFile(dir, name, prefix string) (path string, found bool) {
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil || dir == "" {
		return "", false
	}
	path = strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return path, true
}
