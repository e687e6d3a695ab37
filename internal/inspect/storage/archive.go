package storage

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"

	"github.com/moby/moby/client"
)

// scanArchives works for any sandbox, but is slow, because the engine sends the content of every file.
// It reads the volumes first, since they are the most likely to be large and time may run out.
func (sc *Scanner) scanArchives(ctx context.Context, scan *Scan) error {
	scan.protectMounts()
	for i, m := range scan.mounts {
		if !m.isVolume() {
			continue
		}
		options := client.CopyFromContainerOptions{SourcePath: m.path + "/"}
		result, err := sc.API.CopyFromContainer(ctx, sc.Sandbox.ID, options)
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

// readArchive adds the entries that are on one mount, or on no mount if that is nil.
// Hard links need no care, because a tar archive gives a size only to the first of them.
func (sc *Scanner) readArchive(scan *Scan, archive io.ReadCloser, root string, only *mountPoint) error {
	defer archive.Close()
	entries := tar.NewReader(archive)
	for {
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
