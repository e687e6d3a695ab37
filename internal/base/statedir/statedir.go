// Package statedir finds the directory in which the plugin keeps a user's files between commands.
package statedir

import (
	"os"
	"path/filepath"
	"runtime"
)

// Path returns the place of a file or directory there. It is empty for a user who has no home.
func Path(name string) string {
	dir := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(dir) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		if dir = filepath.Join(home, ".local", "state"); runtime.GOOS == "windows" {
			dir = filepath.Join(home, "AppData", "Local")
		}
	}
	return filepath.Join(dir, "docker-harness", name)
}
