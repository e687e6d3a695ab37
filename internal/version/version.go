// Package version holds what the linker says of this build.
package version

// Both are set by the Makefile.
var (
	Version = "dev"
	Commit  = "unknown"
)
