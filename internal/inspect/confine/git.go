package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/sandbox"
)

// gitControlPath matches what decides which programs git runs: a repository's directory, its hooks and its config, the
// same parts of its worktrees and submodules, and the user's own config. A worktree's .git file counts too, because it
// can be pointed at another directory.
var gitControlPath = lazy.Regexp(
	`\.git(/(hooks|config[^/]*|commondir|worktrees|modules)(/.*)?)?$|/\.gitconfig$|/\.config/git(/config)?$`)

// gitAccess collects the paths, inside one sandbox, through which it can change what git runs on the host.
type gitAccess struct {
	paths []string
	err   error
}

func (g *gitAccess) add(paths []string, err error) {
	g.paths, g.err = append(g.paths, paths...), errors.Join(g.err, err)
}

func (g *gitAccess) report(r *Report) {
	switch {
	case len(g.paths) > 0:
		r.add(gitFiles, Warn, "open: it can write to %s, and git runs the hooks and config there on the host; "+
			"to prevent that, mount each one read-only, as in -v ./.git:/workspace/.git:ro", text.ShortList(g.paths))
		r.gaps = append(r.gaps, "able to change what git runs on the host")
	case g.err != nil:
		r.add(gitFiles, Warn, "it is not known whether it can write to a repository's hooks and config: %v", g.err)
	default:
		r.add(gitFiles, OK, "closed")
	}
}

// gitPathsIn searches a writable mount. It leaves out what another mount covers, since that one is judged by itself.
func (v verifier) gitPathsIn(ctx context.Context, s containers.Sandbox, m container.MountPoint, source string) ([]string, error) {
	var found []string
	var err error
	switch {
	case gitControlPath().MatchString(canonical(source)):
		found = []string{"."}
	case v.host.IsLocal(v.api):
		found = findGitPaths(ctx, source, s.Labels[sandbox.LabelWorkdir])
	default:
		found, err = v.askForGitPath(ctx, s, m)
	}
	for i, relative := range found {
		found[i] = path.Join(m.Destination, relative)
	}
	return slices.DeleteFunc(found, func(p string) bool {
		return slices.ContainsFunc(s.Details.Mounts, func(other container.MountPoint) bool {
			return len(other.Destination) > len(m.Destination) && strings.HasPrefix(p+"/", other.Destination+"/")
		})
	}), err
}

// askForGitPath is for an engine on another machine, where only the top of a mount is looked at.
func (v verifier) askForGitPath(ctx context.Context, s containers.Sandbox, m container.MountPoint) ([]string, error) {
	stat := func(p string) (client.ContainerStatPathResult, error) {
		return engine.CallOn(ctx, v.api.ContainerStatPath, s.ID, client.ContainerStatPathOptions{Path: p})
	}
	_, err := stat(path.Join(m.Destination, ".git"))
	if err == nil || errdefs.IsNotFound(err) {
		return when(err == nil, ".git"), nil
	}
	// The engine fails if the mount is a single file.
	if top, topErr := stat(m.Destination); topErr == nil && !top.Stat.Mode.IsDir() {
		return nil, nil
	}
	return nil, fmt.Errorf("reading %s: %w", m.Destination, err)
}

// findGitPaths searches the top of a directory on this machine, and the way down to the directory that the sandbox was
// started from. It returns paths that are relative to the source.
func findGitPaths(ctx context.Context, source, startedFrom string) []string {
	root, err := filepath.EvalSymlinks(source)
	if err != nil {
		return nil
	}
	if gitControlPath().MatchString(root) {
		return []string{"."}
	}
	var found []string
	addIfInside := func(p string) {
		if relative, err := filepath.Rel(root, p); err == nil && filepath.IsLocal(relative) {
			found = append(found, relative)
		}
	}
	walkTop(ctx, root, func(p string, entry fs.DirEntry) {
		if entry.Name() == ".git" {
			addIfInside(p)
		} else if entry.Name() == "HEAD" && exists(filepath.Dir(p), "objects") && exists(filepath.Dir(p), "refs") {
			// The worktrees of a bare repository run its hooks, whatever its directory is called.
			addIfInside(filepath.Dir(p))
		}
	})
	for dir, _ := filepath.EvalSymlinks(startedFrom); len(dir) > len(root); dir = filepath.Dir(dir) {
		if exists(dir, ".git") {
			addIfInside(filepath.Join(dir, ".git"))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}
