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

// locate finds the project's root, which is the nearest directory with a harness.yaml. If there is none,
// it is the nearest directory with razzou-harness's file or a git repository, or else dir itself.
func locate(dir string) (root, file string, err error) {
	for candidate := range dirAndParents(dir) {
		for _, name := range FileNames {
			path := filepath.Join(candidate, name)
			if !exists(path) {
				continue
			}
			if file != "" {
				return "", "", fmt.Errorf("%s has both %s: remove one", candidate, strings.Join(FileNames, " and "))
			}
			file = path
		}
		if file != "" {
			return candidate, file, nil
		}
	}
	for candidate := range dirAndParents(dir) {
		if exists(filepath.Join(candidate, razzouFile)) || exists(filepath.Join(candidate, ".git")) {
			return candidate, "", nil
		}
	}
	return dir, "", nil
}

func dirAndParents(dir string) iter.Seq[string] {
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
