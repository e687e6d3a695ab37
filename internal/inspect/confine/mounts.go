package confine

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

func (v verifier) mounts(ctx context.Context, r *Report, s containers.Sandbox) {
	hazards := v.hazards()
	faults := map[Aspect][]string{}
	var writable, readable []string
	var git gitAccess
	mounts := slices.SortedFunc(slices.Values(s.Details.Mounts), func(a, b container.MountPoint) int {
		return strings.Compare(a.Destination, b.Destination)
	})
	for _, m := range mounts {
		source, err := engine.HostPath(ctx, v.api, m)
		if err != nil {
			r.add("mounts", Unknown, "%v", err)
		}
		description := fmt.Sprintf("%s (%s %.24s)", m.Destination, m.Type, m.Name)
		if source != "" {
			description = fmt.Sprintf("%s (the host's %s)", m.Destination, source)
			if m.RW {
				git.add(v.gitPathsIn(ctx, s, m, source))
			}
			paths := append(v.socketsIn(ctx, s, m, source), source)
			for _, h := range hazards {
				exposed := slices.ContainsFunc(paths, func(p string) bool { return h.exposedBy(p, m.RW) }) ||
					h.name == sshAgent && namesAgentIn(s, m)
				faults[h.name] = append(faults[h.name], when(exposed, fmt.Sprintf("open: %s exposes %s", description, h.what))...)
			}
		}
		if m.RW {
			writable = append(writable, description)
		} else {
			readable = append(readable, description)
		}
	}
	for _, h := range hazards {
		r.judge(h.name, faults[h.name], "closed")
	}
	git.report(r)
	if s.Details.HostConfig.ReadonlyRootfs {
		readable = append(readable, "its own files")
	} else {
		writable = append(writable, "its own files")
	}
	r.add(Writes, Info, "%s", cmp.Or(strings.Join(writable, ", "), "nothing"))
	if len(readable) > 0 {
		r.add(Reads, Info, "%s", strings.Join(readable, ", "))
	}
}

// namesAgentIn reports whether the sandbox's SSH_AUTH_SOCK is inside the mount.
func namesAgentIn(s containers.Sandbox, m container.MountPoint) bool {
	return slices.ContainsFunc(s.Details.Config.Env, func(variable string) bool {
		socket, ok := strings.CutPrefix(variable, "SSH_AUTH_SOCK=")
		return ok && strings.HasPrefix(socket+"/", m.Destination+"/")
	})
}

// socketsIn finds what a mount's own path does not show: where a link leads, and the sockets near its top.
func (v verifier) socketsIn(ctx context.Context, s containers.Sandbox, m container.MountPoint, source string) []string {
	if !v.host.IsLocal(v.api) {
		options := client.ContainerStatPathOptions{Path: path.Join(m.Destination, "docker.sock")}
		result, err := engine.CallOn(ctx, v.api.ContainerStatPath, s.ID, options)
		return when(err == nil && result.Stat.Mode&fs.ModeSocket != 0, path.Join(source, "docker.sock"))
	}
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil {
		return nil
	}
	found := []string{resolved}
	walkTop(ctx, resolved, func(p string, entry fs.DirEntry) {
		if entry.Type()&fs.ModeSocket != 0 {
			found = append(found, p)
		}
	})
	return found
}

// walkTop visits the top three levels of a directory on this machine.
func walkTop(ctx context.Context, root string, visit func(path string, entry fs.DirEntry)) {
	const depth = 3
	_ = filepath.WalkDir(root, func(p string, entry fs.DirEntry, err error) error {
		if err == nil {
			visit(p, entry)
			if entry.IsDir() && strings.Count(p[len(root):], "/") >= depth {
				return fs.SkipDir
			}
		}
		return ctx.Err()
	})
}
