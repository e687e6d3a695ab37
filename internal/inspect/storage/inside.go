package storage

import (
	"context"
	"io"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// scanInside lists the files with scripts that run in the sandbox. Its error is engine.ErrNoShell if they cannot run.
func (sc *Scanner) scanInside(ctx context.Context, scan *Scan) error {
	if err := sc.resolveMounts(ctx, scan); err != nil {
		return err
	}
	if err := sc.protectLinkTargets(ctx, scan.tree.places); err != nil {
		return err
	}
	scan.protectMounts()

	var failures errorCounter
	listing := sc.startListing(ctx, scan.mounts, &failures)
	defer listing.Close()

	created := sc.Sandbox.Created.Unix()
	seenVolumes := map[string]bool{}
	err := readListing(listing, func(p string, f file, changed int64) {
		m := scan.mountOf(p)
		if p == "/" || m != nil && !m.isVolume() {
			return
		}
		// The top of a volume is listed twice: as an entry of its parent, and as a root of its own.
		if m != nil && p == m.path {
			if seenVolumes[p] {
				return
			}
			seenVolumes[p] = true
		}
		// Writing to a file of the image copies it into the writable layer, which sets its change time.
		f.own = m != nil || changed > created || changed == created && f.modified >= created
		// The change time counts too, because unpacking an archive makes new files with old modification times.
		f.modified = max(f.modified, changed)
		scan.tree.add(p, f)
		sc.Seen.Add(1)
	})
	scan.Unreadable = int(failures.count.Load())
	if err == nil && scan.tree.empty() {
		return engine.ErrNoShell
	}
	return err
}

// startListing runs listScript on the root file system and each volume, and returns its output as it arrives.
func (sc *Scanner) startListing(ctx context.Context, mounts []mountPoint, stderr io.Writer) io.ReadCloser {
	roots := []string{""}
	for _, m := range mounts {
		if m.isVolume() {
			roots = append(roots, m.path)
		}
	}
	listing, writer := io.Pipe()
	go func() {
		script := engine.Script{Text: listScript, Args: roots, User: rootUser, Stdout: writer, Stderr: stderr}
		code, err := script.Run(ctx, sc.API, sc.Sandbox.ID)
		if err == nil && code != 0 {
			err = engine.ErrNoShell
		}
		writer.CloseWithError(err)
	}()
	return listing
}
