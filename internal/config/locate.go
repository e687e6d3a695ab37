package config

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// FileNames are the names that the configuration file may have.
var FileNames = []string{"harness.yaml", "harness.yml"}

// razzouConfig is razzou-harness's own configuration, which names the project and its version.
const razzouConfig = "harness/config.json"

var backslashes = strings.NewReplacer(`\`, "/")

// locate finds the project's root: the nearest directory with harness.yaml,
// else with razzou-harness's configuration or a git repository, else dir.
func locate(dir string) (root, file string, err error) {
	for d := range ancestors(dir) {
		for _, name := range FileNames {
			if path := filepath.Join(d, name); exists(path) {
				if file != "" {
					return "", "", fmt.Errorf("%s has both %s: remove one", d, strings.Join(FileNames, " and "))
				}
				file = path
			}
		}
		if file != "" {
			return d, file, nil
		}
	}
	for d := range ancestors(dir) {
		if exists(filepath.Join(d, razzouConfig)) || exists(filepath.Join(d, ".git")) {
			return d, "", nil
		}
	}
	return dir, "", nil
}

func ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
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
