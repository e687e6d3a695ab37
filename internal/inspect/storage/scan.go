package storage

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Scanner reads the files of one sandbox.
type Scanner struct {
	API     client.APIClient
	Sandbox containers.Sandbox
	// Paths are the project's own places.
	Paths map[string]Category
	// Limit is how long a scan may take.
	Limit   time.Duration
	project string
	// Seen counts the files as they are found, for a display of progress.
	Seen atomic.Int64
}

// NewScanner returns a scanner for project, which only reads a sandbox that is not its own.
func NewScanner(api client.APIClient, s containers.Sandbox, project string, paths map[string]Category) *Scanner {
	return &Scanner{API: api, Sandbox: s, Paths: paths, Limit: 2 * time.Minute, project: project}
}

// Scan is what was found in a sandbox's own files and volumes. What the host lends it is left out.
type Scan struct {
	// TimedOut is set if the scan ended at its limit.
	TimedOut bool
	// Unreadable counts the paths that could not be read.
	Unreadable int
	// Live is set if the files were read from inside, where they can also be removed.
	Live bool

	tree   *tree
	mounts []mountPoint
}

// Partial reports whether there is more than was found.
func (s *Scan) Partial() bool { return s.TimedOut || s.Unreadable > 0 }

var errTimeLimit = errors.New("the scan's time is up")

// Scan reads from inside where it can, which is quick, and otherwise through the engine's archives.
func (sc *Scanner) Scan(ctx context.Context) (*Scan, error) {
	details := sc.Sandbox.Details
	if details == nil {
		return nil, sc.Sandbox.Unreadable
	}
	scan := &Scan{}
	var err error
	if scan.mounts, err = sc.readMounts(ctx); err != nil {
		return nil, err
	}
	known := newPlaces(details.Config.WorkingDir, details.Config.Env, sc.Paths)
	scan.tree = newTree(known)

	// With a deadline, a dial could time out just before the context did, and look like a lost engine.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(sc.Limit, func() { cancel(errTimeLimit) }).Stop()
	err = engine.ErrNoShell
	if sc.Sandbox.State == sandbox.StateRunning && sc.Sandbox.BelongsTo(sc.project) {
		err = sc.scanInside(ctx, scan)
	}
	if scan.Live = !errors.Is(err, engine.ErrNoShell); !scan.Live {
		scan.tree, scan.Unreadable = newTree(known), 0
		scan.noteMounts()
		err = sc.scanArchives(ctx, scan)
	}
	if scan.TimedOut = err != nil && errors.Is(context.Cause(ctx), errTimeLimit); err != nil && !scan.TimedOut {
		return nil, fmt.Errorf("reading its files: %w", err)
	}
	return scan, nil
}
