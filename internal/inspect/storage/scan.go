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

// DefaultLimit is how long a scan may take, unless the Scanner is given another Limit.
const DefaultLimit = 2 * time.Minute

// rootUser runs the scripts, because the sandbox's own user may be unable to read some files.
const rootUser = "0"

// Scanner reads and cleans the files of one sandbox.
type Scanner struct {
	API     client.APIClient
	Sandbox containers.Sandbox
	// Paths are the places that the project adds to the built-in ones.
	Paths map[string]Category
	// Limit is how long a scan may take.
	Limit time.Duration
	// Seen counts the files as they are found, so that progress can be shown.
	Seen atomic.Int64

	project string
}

// NewScanner returns a scanner for a sandbox. It runs nothing in a sandbox that does not belong to the project.
func NewScanner(api client.APIClient, s containers.Sandbox, project string, paths map[string]Category) *Scanner {
	return &Scanner{API: api, Sandbox: s, Paths: paths, Limit: DefaultLimit, project: project}
}

// Scan is the files that were found in a sandbox and its volumes. Files that are mounted from the host are left out.
type Scan struct {
	// TimedOut is true if the scan was stopped by its time limit.
	TimedOut bool
	// Unreadable is the number of paths that could not be read.
	Unreadable int

	// fromInside is true if the files were listed by a script in the sandbox, so that a script can also remove them.
	fromInside bool
	tree       *tree
	mounts     []mountPoint
	// fileSystems are all the paths at which something is mounted, in order, including those inside the host's mounts.
	fileSystems []string
}

// Partial reports whether the scan may have missed some files.
func (s *Scan) Partial() bool { return s.TimedOut || s.Unreadable > 0 }

var errTimeLimit = errors.New("the scan reached its time limit")

// withLimit returns a context that ends with the cause errTimeLimit. It uses a timer instead of a deadline. With a deadline,
// a dial could time out just before the context did, which would look as if the engine had been lost.
func (sc *Scanner) withLimit(ctx context.Context) (limited context.Context, stop func()) {
	limited, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(sc.Limit, func() { cancel(errTimeLimit) })
	return limited, func() {
		timer.Stop()
		cancel(nil)
	}
}

// Scan lists the sandbox's files. It runs a script in the sandbox if it can, because that is fast.
// Otherwise it reads archives of the files from the engine.
func (sc *Scanner) Scan(ctx context.Context) (*Scan, error) {
	details := sc.Sandbox.Details
	if details == nil {
		return nil, sc.Sandbox.Unreadable
	}
	mounts, err := sc.readMounts(ctx)
	if err != nil {
		return nil, err
	}
	known := newPlaces(details.Config.WorkingDir, details.Config.Env, sc.Paths)
	scan := &Scan{mounts: mounts, tree: newTree(known)}

	ctx, stop := sc.withLimit(ctx)
	defer stop()

	if sc.Sandbox.State == sandbox.StateRunning && sc.Sandbox.BelongsTo(sc.project) {
		err = sc.scanInside(ctx, scan)
		scan.fromInside = !errors.Is(err, engine.ErrNoShell)
	}
	if !scan.fromInside {
		scan.tree, scan.Unreadable = newTree(known), 0
		err = sc.scanArchives(ctx, scan)
	}
	scan.TimedOut = err != nil && errors.Is(context.Cause(ctx), errTimeLimit)
	if err != nil && !scan.TimedOut {
		return nil, fmt.Errorf("reading its files: %w", err)
	}
	return scan, nil
}
