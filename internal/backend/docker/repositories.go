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

	"github.com/cenkalti/backoff/v5"
	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/sandbox"
)

// FindRepositories implements backend.Backend.
func (b *Backend) FindRepositories(ctx context.Context, s backend.Sandbox) (backend.Repositories, error) {
	found := backend.Repositories{Checkout: s.CheckoutPath()}
	// The copying of a checkout may have been cut short. What it left would look like deleted or damaged files.
	if found.Checkout != "" && s.Started.IsZero() {
		ready := client.ContainerStatPathOptions{Path: path.Join(found.Checkout, backend.CheckoutReady)}
		if _, err := engine.CallOn(ctx, b.api.ContainerStatPath, s.ID, ready); err != nil {
			return backend.Repositories{}, engine.IgnoreNotFound(err)
		}
	}
	var err error
	if found.GitDirs, err = b.searchLayer(ctx, s); err != nil {
		return found, goneIfNoContainer(fmt.Errorf("listing its changed files: %w", err))
	}
	if s.IsolatedBy != "" && s.Running() {
		inside, err := b.searchInside(ctx, s)
		if err != nil {
			return found, goneIfNoContainer(fmt.Errorf("looking for repositories: %w", err))
		}
		found.GitDirs = append(found.GitDirs, inside...)
	}
	for _, m := range s.Mounts {
		if !s.GoesWithIt(m) || m.Destination == found.Checkout {
			continue
		}
		inVolume, err := b.searchVolume(ctx, s, m.Destination)
		if err != nil {
			return found, goneIfNoContainer(fmt.Errorf("listing the files in %s: %w", m.Destination, err))
		}
		found.GitDirs = append(found.GitDirs, inVolume...)
	}
	slices.Sort(found.GitDirs)
	found.GitDirs = slices.Compact(found.GitDirs)
	return found, nil
}

// searchLayer finds the repositories in which the sandbox has changed something, outside its mounts.
// The engine walks the whole image to list the changes, so that is left out if the layer's size shows that it is empty.
func (b *Backend) searchLayer(ctx context.Context, s backend.Sandbox) ([]string, error) {
	size := s.WritableBytes
	if size == nil {
		details, err := engine.InspectSized(ctx, b.api, s.ID)
		if err != nil {
			return nil, err
		}
		size = engine.WritableBytes(details)
	}
	if size != nil {
		if _, isEmpty := b.emptyLayers.Load(layerOf(s, *size)); isEmpty || *size == 0 {
			return nil, nil
		}
	}
	if !s.Running() {
		if changes, err := readLayer(s.LayerDirs); err == nil {
			return b.repositoriesAmong(ctx, s, changes, s.LayerDirs)
		}
	}
	changes, err := b.listChanges(ctx, s)
	if err != nil {
		return nil, err
	}
	isEmpty := len(changes) == 0 || s.CreatedByClient() && !slices.ContainsFunc(changes, isNotForInit)
	if size != nil && !s.Running() && isEmpty {
		b.emptyLayers.Store(layerOf(s, *size), nil)
	}
	return b.repositoriesAmong(ctx, s, changes, nil)
}

// layerOfSize stands for the writable layers with one size on one image.
// The containerd store counts directories too, so the size of an empty layer has to be learned from an example.
type layerOfSize struct {
	imageID string
	bytes   int64
	// hasInit is set if the sandbox is known to have an init process, whose mount point takes space too.
	hasInit bool
}

func layerOf(s backend.Sandbox, bytes int64) layerOfSize {
	return layerOfSize{imageID: s.ImageID, bytes: bytes, hasInit: s.CreatedByClient()}
}

// isNotForInit is false of the place where the engine mounts its init process.
func isNotForInit(change container.FilesystemChange) bool {
	return !slices.Contains([]string{"/sbin", "/sbin/docker-init", "/usr", "/usr/sbin", "/usr/sbin/docker-init"}, change.Path)
}

// listChanges tries again for a running sandbox, because the engine fails if a file goes during its walk.
func (b *Backend) listChanges(ctx context.Context, s backend.Sandbox) ([]container.FilesystemChange, error) {
	return backoff.Retry(ctx, func() ([]container.FilesystemChange, error) {
		result, err := engine.CallOn(engine.Slow(ctx), b.api.ContainerDiff, s.ID, client.ContainerDiffOptions{})
		if err != nil && (!s.Running() || !strings.Contains(err.Error(), "no such file")) {
			err = backoff.Permanent(err)
		}
		return result.Changes, err
	}, backoff.WithBackOff(&backoff.ZeroBackOff{}), backoff.WithMaxTries(3))
}

// systemDirectory matches where packages are installed. An installation changes hundreds of these directories.
var systemDirectory = lazy.Regexp(
	`^/(usr|var|(usr/)?(s?bin|lib\w*|include|share)(/.*)?|(etc|run|var/(cache|lib|log))(/.*)?|.*/(node_modules|site-packages)(/.*)?)$`)

// repositoriesAmong takes the directories of the layers if they can be read, and then asks the engine less.
func (b *Backend) repositoriesAmong(
	ctx context.Context, s backend.Sandbox, changes []container.FilesystemChange, layers []string,
) ([]string, error) {
	hasChangesInside := changedDirectories(s, changes)
	var found, possible []string
	for _, change := range changes {
		// A mount hides the layer's files. But the working files beside a mounted .git are in the layer.
		dir := path.Dir(change.Path)
		if _, hidden := s.MountOf(dir); hidden || change.Kind == container.ChangeDelete {
			continue
		}
		switch gitDir := gitDirOf(change.Path); {
		case gitDir != "" && hasChangesInside[gitDir]:
			found = append(found, gitDir)
		case gitDir != "" && hasChangesInside[dir]:
			possible = append(possible, gitDir)
		case change.Kind == container.ChangeModify && hasChangesInside[change.Path] && !systemDirectory().MatchString(change.Path):
			// The image may have a repository here, in which only the working files were changed.
			if !hasChangesInside[change.Path+"/.git"] && !strings.Contains(change.Path, "/.git/") {
				possible = append(possible, change.Path+"/.git")
			}
		}
	}
	for _, gitDir := range possible {
		if !mayBeInLayers(layers, gitDir) {
			continue
		}
		result, err := engine.CallOn(ctx, b.api.ContainerStatPath, s.ID, client.ContainerStatPathOptions{Path: gitDir})
		if err != nil && !errdefs.IsNotFound(err) {
			return nil, err
		}
		// Some caches have an empty file of this name, to keep git from looking further up.
		if err == nil && (!result.Stat.Mode.IsRegular() || result.Stat.Size > 0) {
			found = append(found, gitDir)
		}
	}
	return found, nil
}

// changedDirectories returns every directory above a change, except those that the engine made to mount something.
func changedDirectories(s backend.Sandbox, changes []container.FilesystemChange) map[string]bool {
	changed := map[string]bool{}
	for _, change := range changes {
		if slices.ContainsFunc(s.Mounts, func(m sandbox.Mount) bool {
			return backend.IsWithin(m.Destination, change.Path) || backend.IsWithin(change.Path, m.Destination)
		}) {
			continue
		}
		for dir := path.Dir(change.Path); !changed[dir]; dir = path.Dir(dir) {
			changed[dir] = true
		}
	}
	return changed
}

// gitDirOf returns the repository that a path shows to exist, or "".
func gitDirOf(file string) string {
	switch dir := path.Dir(file); {
	case path.Base(file) == ".git":
		return file
	case path.Base(file) == "objects" && strings.HasSuffix(dir, ".git") && !strings.Contains(dir, "/.git/"):
		return dir
	}
	return ""
}

// searchVolume goes through the whole volume, because the engine has no other way to list one without a container.
func (b *Backend) searchVolume(ctx context.Context, s backend.Sandbox, dir string) (found []string, err error) {
	err = b.walk(ctx, s, dir, func(header *tar.Header, _ io.Reader) error {
		isEmptyFile := header.Typeflag == tar.TypeReg && header.Size == 0
		if gitDir := gitDirOf(header.Name); gitDir != "" && !isEmptyFile {
			found = append(found, gitDir)
		}
		return nil
	})
	return found, err
}

// walk reads a directory of a sandbox, without the mounts below it. The names in the headers are absolute paths.
func (b *Backend) walk(ctx context.Context, s backend.Sandbox, dir string, visit func(*tar.Header, io.Reader) error) (err error) {
	ctx, stream := engine.NewStream(ctx)
	defer func() { err = stream.End(err) }()
	archive, err := b.api.CopyFromContainer(ctx, s.ID, client.CopyFromContainerOptions{SourcePath: dir})
	if err != nil {
		return err
	}
	defer archive.Content.Close()
	own, _ := s.MountOf(dir)
	for entries := tar.NewReader(io.TeeReader(archive.Content, stream)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		header.Name = path.Join(path.Dir(dir), header.Name)
		if m, _ := s.MountOf(header.Name); m != own {
			continue
		}
		if err := visit(header, entries); err != nil {
			return err
		}
	}
}
