package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/docker/helper"
	"github.com/docker-harness/docker-harness/sandbox"
)

const scratchDir = "/.harness-scratch"

// maxReadings limits the helper containers that one client has at once, since each may hold much work in memory.
const maxReadings = 8

// Read implements backend.Backend. The script runs in a helper container from the sandbox's image, which has the
// sandbox's mounts read-only and a copy of each repository in its writable layer.
func (b *Backend) Read(ctx context.Context, s backend.Sandbox, reading backend.Reading) error {
	if s.IsolatedBy != "" && s.Running() && len(layerDirectories(s, reading.GitDirs)) > 0 {
		return b.runInside(ctx, s, reading.Command("/tmp"), reading.Stdout)
	}
	if err := b.readings.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer b.readings.Release(1)
	inspected, err := containers.Inspect(ctx, b.api, s, false)
	if err != nil {
		return err
	}
	separate, err := b.separateGitDirs(ctx, s, reading.GitDirs)
	if err != nil {
		return err
	}
	err = b.readIn(ctx, inspected, inspected.Details.Image, layerDirectories(s, slices.Concat(reading.GitDirs, separate)), reading)
	if !errors.Is(err, backend.ErrNoGit) && !errors.Is(err, errNeedsFullCopy) {
		return err
	}
	// The sandbox may have a git that its image lacks. Then a copy of all its files is needed, which is slow.
	if git, findErr := engine.FindProgram(ctx, b.api, inspected.Details, "git"); findErr != nil || git == "" {
		return errors.Join(findErr, backend.ErrNoGit)
	}
	host, err := b.lastHost(ctx)
	if err != nil {
		return err
	}
	image := helper.NewImage(s.Project(), "work")
	if err = imageOfFiles(ctx, b.api, host, inspected, image); err == nil {
		err = b.readIn(ctx, inspected, image.Name, nil, reading)
	}
	return errors.Join(err, engine.RemoveImage(context.WithoutCancel(ctx), b.api, image.Name))
}

// errNeedsFullCopy means that the image is gone, or that a repository is the whole file system.
var errNeedsFullCopy = errors.New("its repositories cannot be read with its image")

// separateGitDirs finds the directories that a .git file names.
func (b *Backend) separateGitDirs(ctx context.Context, s backend.Sandbox, gitDirs []string) (found []string, _ error) {
	for _, gitDir := range gitDirs {
		file, err := engine.ReadFile(ctx, b.api, s.ID, gitDir)
		if engine.IgnoreNotFound(err) != nil {
			return nil, err
		}
		target, isLink := strings.CutPrefix(strings.TrimSpace(string(file.Content)), "gitdir: ")
		if !isLink || !path.IsAbs(target) {
			continue
		}
		// A linked worktree needs the whole git directory that its own is in.
		if path.Base(path.Dir(target)) == "worktrees" {
			target = path.Dir(path.Dir(target))
		}
		if _, err := engine.CallOn(ctx, b.api.ContainerStatPath, s.ID, client.ContainerStatPathOptions{Path: target}); err == nil {
			found = append(found, target)
		}
	}
	return found, nil
}

// layerDirectories lists the outermost directories of the repositories that are not in a volume.
func layerDirectories(s backend.Sandbox, gitDirs []string) []string {
	var all []string
	for _, gitDir := range gitDirs {
		dir := path.Clean(strings.TrimSuffix(gitDir, "/.git") + "/")
		if _, inMount := s.MountOf(dir); !inMount && !slices.Contains(all, dir) {
			all = append(all, dir)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(dir string) bool {
		return slices.ContainsFunc(all, func(outer string) bool { return outer != dir && backend.IsWithin(dir, outer) })
	})
}

func (b *Backend) readIn(ctx context.Context, s containers.Sandbox, image string, copied []string, reading backend.Reading) (err error) {
	if slices.Contains(copied, "/") {
		return errNeedsFullCopy
	}
	config, host := readerOptions(s, image, copied, reading)
	id, remove, err := helper.NewContainer(s.Project(), "work").Create(ctx, b.api, config, host)
	if errdefs.IsNotFound(err) {
		return errNeedsFullCopy
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	for _, dir := range copied {
		if err := b.copyDirectory(ctx, s.Sandbox, dir, id); err != nil {
			return fmt.Errorf("copying %s: %w", dir, err)
		}
	}
	return runScript(ctx, b.api, id, reading.Stdout)
}

// readerOptions never gives the helper more than the sandbox had, because a repository's settings can run programs.
func readerOptions(s containers.Sandbox, image string, copied []string, reading backend.Reading) (container.Config, container.HostConfig) {
	config, host := scriptConfig(s.Details, reading.Script, reading.Args), scriptHostConfig(s.Details)
	config.Image, config.Env = image, slices.Concat(config.Env, reading.Env, []string{backend.ScratchVariable + "=" + scratchDir})
	host.VolumesFrom, host.Tmpfs = []string{s.ID + ":ro"}, map[string]string{scratchDir: "mode=1777"}
	// Root can read the files that someone else has put into the sandbox.
	config.User = "0:0"
	// But it could also read more of the host's files than the sandbox's user.
	if slices.ContainsFunc(s.Mounts, func(m sandbox.Mount) bool { return !s.GoesWithIt(m) && m.Type != sandbox.MountTmpfs }) {
		config.User, host.GroupAdd = s.Details.Config.User, s.Details.HostConfig.GroupAdd
	}
	// An empty volume hides the image's own files there, some of which the sandbox may have deleted.
	for _, dir := range copied {
		host.Mounts = append(host.Mounts, emptyVolume(dir))
	}
	return config, host
}

func (b *Backend) copyDirectory(ctx context.Context, s backend.Sandbox, dir, toID string) error {
	return engine.Unpack(ctx, b.api, toID, dir, func(to io.Writer) error {
		entries := tar.NewWriter(to)
		err := b.walk(ctx, s, dir, func(header *tar.Header, content io.Reader) error {
			// The archive is unpacked in the directory itself, so its first element is dropped from every name.
			if header.Name = strings.TrimPrefix(header.Name, dir+"/"); header.Name == dir {
				return nil
			}
			if header.Typeflag == tar.TypeLink {
				header.Linkname = strings.TrimPrefix(header.Linkname, path.Base(dir)+"/")
			}
			// git compares times to a fraction of a second, and only this format has those.
			header.Format = tar.FormatPAX
			if err := entries.WriteHeader(header); err != nil {
				return err
			}
			_, err := io.Copy(entries, content)
			return err
		})
		return errors.Join(err, entries.Close())
	})
}
