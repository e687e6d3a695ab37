package config

import (
	"os"
	"path/filepath"
	"strings"
)

// worktrees returns the top of the git worktree around dir, and those of all its repository's worktrees.
func worktrees(dir string) (top string, all []string) {
	for d := range ancestors(dir) {
		if !exists(filepath.Join(d, ".git")) {
			continue
		}
		gitDir, isFile := follow(d, ".git", "gitdir:")
		if !isFile {
			gitDir = filepath.Join(d, ".git")
		}
		common, isLinked := follow(gitDir, "commondir", "")
		if !isLinked {
			common = gitDir
		}
		// A bare repository has no worktree of its own.
		if filepath.Base(common) == ".git" {
			all = append(all, filepath.Dir(common))
		}
		linked, _ := os.ReadDir(filepath.Join(common, "worktrees"))
		for _, entry := range linked {
			if dotGit, found := follow(filepath.Join(common, "worktrees", entry.Name()), "gitdir", ""); found {
				all = append(all, filepath.Dir(dotGit))
			}
		}
		return d, all
	}
	return dir, nil
}

// repositoryName returns the directory name of the git repository around dir, the same
// in each of its worktrees. It reads git's files because running git costs more than a whole command.
func repositoryName(dir string) (string, bool) {
	for d := range ancestors(dir) {
		if !exists(filepath.Join(d, ".git")) {
			continue
		}
		// A submodule's .git is a file too, but only a worktree's leads to a commondir.
		gitDir, _ := follow(d, ".git", "gitdir:")
		common, isWorktree := follow(gitDir, "commondir", "")
		switch {
		case !isWorktree:
			return filepath.Base(d), true
		case strings.HasPrefix(filepath.Base(common), "."):
			return filepath.Base(filepath.Dir(common)), true
		}
		return strings.TrimSuffix(filepath.Base(common), ".git"), true
	}
	return "", false
}

// follow reads a file in dir that holds a path.
func follow(dir, name, prefix string) (string, bool) {
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil || dir == "" {
		return "", false
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return path, true
}
