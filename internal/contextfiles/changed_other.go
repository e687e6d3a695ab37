//go:build !linux && !darwin

package contextfiles

import "io/fs"

// changeTime is not in a directory's listing on Windows, so size and modification time decide alone there.
func changeTime(fs.FileInfo) int64 { return 0 }
