package storage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

type mountPoint struct {
	path string
	// volume is its name, and empty for whatever is not the sandbox's: the host's files, or memory.
	volume   string
	writable bool
}

func within(p, dir string) bool {
	return strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// mountOf returns the deepest mount that holds a path, or nil.
func (s *Scan) mountOf(p string) *mountPoint {
	for i, m := range slices.Backward(s.mounts) {
		if within(p, m.path) {
			return &s.mounts[i]
		}
	}
	return nil
}

// noteMounts adds what the mounts themselves tell: a .git that the host lends makes a repository too,
// and a volume that merely hangs below /tmp may hold anything.
func (s *Scan) noteMounts() {
	for _, m := range s.mounts {
		if isRepositoryStore(path.Base(m.path)) {
			s.tree.dir(path.Dir(m.path)).repository = true
		}
		if _, listed := s.tree.places.at(m.path); listed || m.volume == "" {
			continue
		}
		if category := s.tree.places.around(m.path); category == Scratch || category == Logs {
			s.tree.places.exact[m.path] = Other
		}
	}
}

func (sc *Scanner) readMounts(ctx context.Context) ([]mountPoint, error) {
	var mounts []mountPoint
	for _, engines := range []string{"/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/sbin/docker-init", "/usr/sbin/docker-init"} {
		mounts = append(mounts, mountPoint{path: engines})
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
	slices.SortFunc(mounts, func(a, b mountPoint) int { return strings.Compare(a.path, b.path) })
	return mounts, nil
}
