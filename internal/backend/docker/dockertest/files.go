package dockertest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// Files maps absolute paths to files. The directories above a file exist without being listed, and belong to root.
type Files map[string]File

// File is a file, a directory (with fs.ModeDir in Mode) or a symbolic link (with Link set).
type File struct {
	Content string
	// Mode is 0o644 by default.
	Mode     fs.FileMode
	UID, GID int
	Link     string
}

// WriteFile puts a file into a container.
func (e *Engine) WriteFile(ref, name string, file File) {
	defer e.lock()()
	must(e.findContainer(ref)).files[name] = file
}

// Files returns a copy of a container's files.
func (e *Engine) Files(ref string) Files {
	defer e.lock()()
	return maps.Clone(must(e.findContainer(ref)).files)
}

// below returns the sorted paths of the files inside a directory, at any depth.
func (f Files) below(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name string) bool {
		return name == dir || !strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
	})
}

func (f Files) find(name string) (File, bool) {
	if file, found := f[name]; found {
		return file, true
	}
	return File{Mode: fs.ModeDir | 0o755}, name == "/" || len(f.below(name)) > 0
}

// resolve follows a chain of symbolic links, but not links in the directories on the way.
func (f Files) resolve(name string) string {
	const maxLinks = 40
	for range maxLinks {
		link := f[name].Link
		if link == "" {
			break
		}
		if !path.IsAbs(link) {
			link = path.Join(path.Dir(name), link)
		}
		name = link
	}
	return name
}

func (f File) header(name string) *tar.Header {
	mode := cmp.Or(f.Mode, 0o644)
	header := &tar.Header{Name: name, Mode: int64(mode.Perm()), Uid: f.UID, Gid: f.GID}
	if mode&fs.ModeSticky != 0 {
		header.Mode |= 0o1000
	}
	switch {
	case f.Link != "":
		header.Typeflag, header.Linkname = tar.TypeSymlink, f.Link
	case mode.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	default:
		header.Typeflag, header.Size = tar.TypeReg, int64(len(f.Content))
	}
	return header
}

func (c *containerRecord) stat(name string) (container.PathStat, error) {
	file, found := c.files.find(name)
	if !found && slices.ContainsFunc(c.Mounts, func(m container.MountPoint) bool { return m.Destination == name }) {
		file, found = File{Mode: fs.ModeDir | 0o755}, true
	}
	if !found {
		return container.PathStat{}, NotFound("Could not find the file " + name + " in container " + c.name())
	}
	info := file.header(name).FileInfo()
	stat := container.PathStat{Name: path.Base(name), Size: info.Size(), Mode: info.Mode()}
	if file.Link != "" {
		stat.LinkTarget = c.files.resolve(name)
	}
	return stat, nil
}

// ContainerStatPath implements client.APIClient.
func (e *Engine) ContainerStatPath(
	ctx context.Context, ref string, options client.ContainerStatPathOptions,
) (client.ContainerStatPathResult, error) {
	return onContainer(ctx, e, "ContainerStatPath", ref, func(c *containerRecord) (client.ContainerStatPathResult, error) {
		stat, err := c.stat(path.Join("/", options.Path))
		return client.ContainerStatPathResult{Stat: stat}, err
	})
}

// CopyFromContainer implements client.APIClient.
func (e *Engine) CopyFromContainer(
	ctx context.Context, ref string, options client.CopyFromContainerOptions,
) (client.CopyFromContainerResult, error) {
	return onContainer(ctx, e, "CopyFromContainer", ref, func(c *containerRecord) (client.CopyFromContainerResult, error) {
		source := path.Join("/", options.SourcePath)
		stat, err := c.stat(source)
		if err != nil {
			return client.CopyFromContainerResult{}, err
		}
		return client.CopyFromContainerResult{Content: c.files.pack(source), Stat: stat}, nil
	})
}

// ContainerDiff implements client.APIClient. Every file counts as added, and so do the directories above it.
func (e *Engine) ContainerDiff(ctx context.Context, ref string, _ client.ContainerDiffOptions) (client.ContainerDiffResult, error) {
	return onContainer(ctx, e, "ContainerDiff", ref, func(c *containerRecord) (result client.ContainerDiffResult, _ error) {
		added := map[string]bool{}
		for name := range c.files {
			for ; name != "/"; name = path.Dir(name) {
				added[name] = true
			}
		}
		for _, name := range slices.Sorted(maps.Keys(added)) {
			result.Changes = append(result.Changes, container.FilesystemChange{Kind: container.ChangeAdd, Path: name})
		}
		return result, nil
	})
}

// ContainerExport implements client.APIClient.
func (e *Engine) ContainerExport(
	ctx context.Context, ref string, _ client.ContainerExportOptions,
) (client.ContainerExportResult, error) {
	return onContainer(ctx, e, "ContainerExport", ref, func(c *containerRecord) (client.ContainerExportResult, error) {
		return c.files.pack("/"), nil
	})
}

// pack returns a tar archive of a file or a directory, with names that start at its last element.
func (f Files) pack(source string) io.ReadCloser {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range append([]string{source}, f.below(source)...) {
		file, _ := f.find(name)
		relative := strings.TrimPrefix(strings.TrimPrefix(name, path.Dir(source)), "/")
		check(writer.WriteHeader(file.header(cmp.Or(relative, "."))))
		must(io.WriteString(writer, file.Content))
	}
	check(writer.Close())
	return io.NopCloser(&archive)
}

// CopyToContainer implements client.APIClient.
func (e *Engine) CopyToContainer(
	ctx context.Context, ref string, options client.CopyToContainerOptions,
) (client.CopyToContainerResult, error) {
	destination := path.Join("/", options.DestinationPath)
	// The archive is read before the engine is locked, because its writer may be calling the engine too.
	files, unpackErr := unpack(options.Content, destination)
	return onContainer(ctx, e, "CopyToContainer", ref, func(c *containerRecord) (none client.CopyToContainerResult, _ error) {
		_, statErr := c.stat(destination)
		if err := cmp.Or(statErr, unpackErr); err != nil {
			return none, err
		}
		maps.Copy(c.files, files)
		return none, nil
	})
}

func unpack(archive io.Reader, destination string) (Files, error) {
	files := Files{}
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			return nil, err
		}
		files[path.Join(destination, path.Clean("/"+header.Name))] = File{
			Content: string(content), Mode: header.FileInfo().Mode(), UID: header.Uid, GID: header.Gid, Link: header.Linkname,
		}
	}
}
