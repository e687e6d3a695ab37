// Package statedir finds the directory in which the plugin keeps a user's files between commands.
package statedir

import (
	"os"
	"path/filepath"
	"runtime"
)

// Path returns the path of a file or directory in the state directory, or "" if the user has no home directory.
func Path(name string) string {
	dir := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		dir = filepath.Join(home, ".local", "state")
		if runtime.GOOS == "windows" {
			dir = filepath.Join(home, "AppData", "Local")
		}
	}
	return filepath.Join(dir, "docker-harness", name)
}
