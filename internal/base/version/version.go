// Package version says which build of the plugin this is.
package version

import (
	"cmp"
	"runtime/debug"

	"golang.org/x/mod/module"
)

// The Makefile sets both through the linker. They are empty after a plain "go install" or "go build".
var (
	Version string
	Commit  string
)

// commitLength is the length of a shortened commit hash, both in the Makefile and in Go's pseudo-versions.
const commitLength = 12

// Build names a build of the plugin.
type Build struct{ Version, Commit string }

// Current prefers the linker's values to those that Go recorded in the binary.
func Current() Build {
	info, _ := debug.ReadBuildInfo()
	return resolve(Build{Version, Commit}, info)
}

func resolve(linked Build, info *debug.BuildInfo) Build {
	recorded := recordedIn(info)
	return Build{
		Version: cmp.Or(linked.Version, recorded.Version, "dev"),
		Commit:  cmp.Or(linked.Commit, recorded.Commit, "unknown"),
	}
}

func recordedIn(info *debug.BuildInfo) Build {
	var build Build
	if info == nil {
		return build
	}
	if info.Main.Version != "(devel)" {
		build.Version = info.Main.Version
	}
	// A downloaded module has no git data, so its commit is known only if its version is a pseudo-version.
	build.Commit, _ = module.PseudoVersionRev(build.Version)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Commit = setting.Value[:min(len(setting.Value), commitLength)]
		}
	}
	return build
}
