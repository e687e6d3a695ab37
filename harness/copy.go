package harness

import (
	"context"
	"errors"
	"io"
	"path"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/transfer"
	"github.com/docker-harness/docker-harness/internal/base/failure"
)

// CopyOptions describe a copy between this machine and a sandbox, which may be stopped.
// Whether a file or a directory is renamed or goes into an existing directory is decided as by docker cp.
type CopyOptions struct {
	// Source and Destination are paths. One on this machine is relative to [Options.Dir],
	// and one in the sandbox is relative to its root directory.
	Source, Destination string
	// FollowLink copies what Source leads to, if it is a symbolic link.
	FollowLink bool
	// KeepOwners keeps the numbers of the files' owners. Without it, the files belong to the user who receives them.
	KeepOwners bool

	// ReadArchive and WriteArchive, if they are set, take the place of the path on this machine with a tar archive.
	ReadArchive  io.Reader
	WriteArchive io.Writer
}

// CopyFrom copies a file or a directory out of a sandbox. It writes nothing outside the destination, whatever links
// the sandbox holds. It leaves out devices, sockets and pipes with a notice, and drops the setuid and setgid bits.
func (c *Client) CopyFrom(ctx context.Context, name string, options CopyOptions) error {
	files, err := c.fileCopier()
	if err != nil {
		return err
	}
	s, err := c.backend.Find(ctx, c.Project(), name)
	if err != nil {
		return err
	}
	c.warnOfHiddenPath(s, options.Source)
	options.Destination = transfer.LocalPath(options.Destination, c.project.Path)
	notes, err := transfer.Copy(options).From(ctx, files, s.ID)
	c.notes(notes)
	return err
}

// CopyTo copies a file or a directory into one of the project's sandboxes.
func (c *Client) CopyTo(ctx context.Context, name string, options CopyOptions) error {
	files, err := c.fileCopier()
	if err != nil {
		return err
	}
	s, err := c.findQuickly(ctx, name)
	if err != nil {
		return err
	}
	c.warnOfHiddenPath(s, options.Destination)
	options.Source = transfer.LocalPath(options.Source, c.project.Path)
	return transfer.Copy(options).To(ctx, files, s.ID)
}

func (c *Client) warnOfHiddenPath(s backend.Sandbox, file string) {
	if _, inMount := s.MountOf(path.Join("/", file)); !inMount && s.IsolatedBy != "" && s.Running() {
		c.notifyf(Warning, "%s is in no volume, so the runtime %s may show the sandbox other files there than the engine copies. "+
			"tar through docker harness exec sees the sandbox's own.", file, s.IsolatedBy)
	}
}

func (c *Client) fileCopier() (backend.FileCopier, error) {
	if files, can := c.backend.(backend.FileCopier); can {
		return files, nil
	}
	return nil, failure.New(errors.ErrUnsupported, "files cannot be copied here")
}
