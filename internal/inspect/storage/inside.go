package storage

import (
	"context"
	"io"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

func (sc *Scanner) scanInside(ctx context.Context, scan *Scan) error {
	if err := sc.resolveLinks(ctx, scan); err != nil {
		return err
	}
	if err := sc.resolvePlaces(ctx, scan.tree.places); err != nil {
		return err
	}
	scan.noteMounts()
	roots := []string{""}
	for _, m := range scan.mounts {
		if m.volume != "" {
			roots = append(roots, m.path)
		}
	}
	listing, writer := io.Pipe()
	var complaints complaintCounter
	go func() {
		code, err := engine.Script{Text: listScript, Args: roots, User: "0", Stdout: writer, Stderr: &complaints}.Run(ctx, sc.API, sc.Sandbox.ID)
		if err == nil && code != 0 {
			err = engine.ErrNoShell
		}
		writer.CloseWithError(err)
	}()
	defer listing.Close()

	created, mountPoints := sc.Sandbox.Created.Unix(), map[string]bool{}
	err := readListing(listing, func(p string, f file, changed int64) {
		m := scan.mountOf(p)
		// A volume's top is found twice: from above, and as a root of its own.
		if p == "/" || m != nil && (m.volume == "" || p == m.path && mountPoints[p]) {
			return
		}
		if m != nil && p == m.path {
			mountPoints[p] = true
		}
		// Writing to a file of the image copies it into the sandbox's layer, and so sets its change time.
		f.own = m != nil || changed > created || changed == created && f.modified >= created
		// Unpacking an archive makes new files with old modification times.
		f.modified = max(f.modified, changed)
		scan.tree.add(p, f)
		sc.Seen.Add(1)
	})
	scan.Unreadable = int(complaints.count.Load())
	if err == nil && len(scan.tree.chunks) == 0 {
		return engine.ErrNoShell
	}
	return err
}
