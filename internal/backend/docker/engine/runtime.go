package engine

import (
	"slices"
	"strings"
)

// HasOwnKernel reports whether a runtime may keep a container's processes and files from the engine, as gVisor does.
// An administrator can give a runtime any name, so every name counts that is not known to stand for an ordinary one.
func HasOwnKernel(runtime string) bool {
	// Podman calls every runtime "oci". Those of the makers of GPUs only add devices to runc.
	ordinary := []string{"runc", "crun", "youki", "oci", "nvidia", "amd", "habana"}
	words := strings.FieldsFunc(runtime, func(r rune) bool { return strings.ContainsRune(".-_/", r) })
	return len(words) > 0 && runtime != "io.containerd.runtime.v1.linux" &&
		!slices.ContainsFunc(words, func(word string) bool { return slices.Contains(ordinary, word) })
}
