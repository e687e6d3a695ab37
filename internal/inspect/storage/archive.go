package storage

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"

	"github.com/moby/moby/client"
)

// scanArchives needs nothing of the sandbox, but the engine sends every file's content.
// Volumes come first: if time runs out, they are likelier than the image to be what fills it.
func (sc *Scanner) scanArchives(ctx context.Context, scan *Scan) error {
	for i, m := range scan.mounts {
		if m.volume == "" {
			continue
		}
		result, err := sc.API.CopyFromContainer(ctx, sc.Sandbox.ID, client.CopyFromContainerOptions{SourcePath: m.path + "/"})
		if err == nil {
			err = sc.readArchive(scan, result.Content, path.Dir(m.path), &scan.mounts[i])
		}
		if ctx.Err() != nil {
			return err
		}
		if err != nil {
			scan.Unreadable++
		}
	}
	export, err := sc.API.ContainerExport(ctx, sc.Sandbox.ID, client.ContainerExportOptions{})
	if err != nil {
		return err
	}
	return sc.readArchive(scan, export, "/", nil)
}

// readArchive takes the entries that belong to one mount. A second name of a hard link has no size in a tar.
func (sc *Scanner) readArchive(scan *Scan, archive io.ReadCloser, root string, only *mountPoint) error {
	defer archive.Close()
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		p := path.Join(root, path.Clean("/"+header.Name))
		if p == "/" || scan.mountOf(p) != only {
			continue
		}
		f := file{bytes: header.Size, links: 1}
		if header.Typeflag == tar.TypeDir {
			f.kind = directory
		}
		scan.tree.add(p, f)
		sc.Seen.Add(1)
	}
}
