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
