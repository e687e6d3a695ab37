package storage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// mountPoint is a path in the sandbox at which something is mounted.
type mountPoint struct {
	path string
	// volume is the name of the volume. It is empty for the host's files and for file systems in memory,
	// which are never scanned or cleaned.
	volume   string
	writable bool
}

func (m mountPoint) isVolume() bool { return m.volume != "" }

// engineMounts are the mounts that the engine adds to a container without listing them.
var engineMounts = []string{
	"/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf",
	"/sbin/docker-init", "/usr/sbin/docker-init",
}

func (sc *Scanner) readMounts(ctx context.Context) ([]mountPoint, error) {
	var mounts []mountPoint
	for _, destination := range engineMounts {
		mounts = append(mounts, mountPoint{path: destination})
	}
	for destination := range sc.Sandbox.Details.HostConfig.Tmpfs {
		mounts = append(mounts, mountPoint{path: path.Clean(destination)})
	}
	for _, m := range sc.Sandbox.Details.Mounts {
		hostPath, err := engine.HostPath(ctx, sc.API, m)
		if err != nil {
			return nil, err
		}
		point := mountPoint{path: path.Clean(m.Destination), writable: m.RW}
		if m.Type == mount.TypeVolume && hostPath == "" {
			point.volume = m.Name
		}
		mounts = append(mounts, point)
	}
	sortMounts(mounts)
	return mounts, nil
}

// sortMounts puts each mount after those that contain it, which mountOf relies on.
func sortMounts(mounts []mountPoint) {
	slices.SortFunc(mounts, func(a, b mountPoint) int { return strings.Compare(a.path, b.path) })
}

// within reports whether p is dir or is inside it.
func within(p, dir string) bool {
	return strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// mountOf returns the deepest mount that contains a path, or nil if there is none.
func (s *Scan) mountOf(p string) *mountPoint {
	for i, m := range slices.Backward(s.mounts) {
		if within(p, m.path) {
			return &s.mounts[i]
		}
	}
	return nil
}

// fileSystemOf returns the path at which the file system that contains a path is mounted.
func (s *Scan) fileSystemOf(p string) string {
	for _, point := range slices.Backward(s.fileSystems) {
		if within(p, point) {
			return point
		}
	}
	return "/"
}

// protectMounts protects the files that only the mounts show to be valuable.
func (s *Scan) protectMounts() {
	for _, m := range s.mounts {
		// A .git that is mounted from the host is not scanned, but still makes its directory a repository.
		if isRepositoryData(path.Base(m.path)) {
			s.tree.dir(path.Dir(m.path)).isRepository = true
		}
		if _, isPlace := s.tree.places.at(m.path); isPlace || !m.isVolume() {
			continue
		}
		// A volume that happens to be mounted below /tmp or /var/log may contain anything.
		if category := s.tree.places.categoryOf(m.path); category == Scratch || category == Logs {
			s.tree.places.exact[m.path] = Other
		}
	}
}
