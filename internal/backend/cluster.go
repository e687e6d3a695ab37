package backend

import (
	"context"
	"errors"
	"io"

	"github.com/docker-harness/docker-harness/sandbox"
)

// Cluster is a back end whose nodes fetch images by themselves, and whose scheduler decides what fits where.
// It also does what docker/cli's own code does for a Docker engine: it connects a person to a sandbox.
type Cluster interface {
	Backend

	// Name is written as for the flag --cluster.
	Name() string
	// CheckSpec names each setting that would have no effect, in an error that matches errors.ErrUnsupported.
	CheckSpec(spec Spec) error
	// CheckLimits is CheckSpec for limits alone.
	CheckLimits(limits sandbox.Limits) error
	// Attach connects to a sandbox's command, and returns its exit code. If ctx ends first, the command runs on.
	Attach(ctx context.Context, id string, attachment Attachment) (int, error)
	// Signal sends a signal such as "INT" to a sandbox's command.
	Signal(ctx context.Context, id, signal string) error
	// Follow reports the changes to the sandboxes of a project, or of all projects, until ctx ends.
	Follow(ctx context.Context, project string, follower Follower)

	// Resize changes the CPU and memory limits that are not zero, and returns all the limits that are then in force.
	// If the sandbox's node cannot carry the change out, it is undone.
	Resize(ctx context.Context, id string, limits sandbox.Limits) (sandbox.Limits, error)
	// OpenCounters connects to a running sandbox without making it in use. The connection ends with ctx.
	OpenCounters(ctx context.Context, id string) CounterReader

	// Version asks the cluster for its version. It fails if the namespace does not exist.
	Version(ctx context.Context) (string, error)
	// MissingPermissions lists what the user may not do and needs to, as in "create pods/exec".
	MissingPermissions(ctx context.Context) ([]string, error)
	// Quotas lists what limits the number of sandboxes that have these limits, with the tightest first.
	Quotas(ctx context.Context, limits sandbox.Limits) ([]Quota, error)
	// Room says how many of a project's sandboxes with these limits the nodes hold, including those that it has.
	Room(ctx context.Context, project string, limits sandbox.Limits) (Room, error)
}

// Follower is told of a cluster's changes, by one goroutine.
type Follower struct {
	// Connected is called whenever changes may have been missed, so that the follower can catch up.
	Connected func()
	// Lost is called once each time that the connection is lost.
	Lost func(error)
	// Changed gets a sandbox without its variables. If the sandbox is gone, it is BeingRemoved.
	Changed func(Sandbox)
}

// Room is what the nodes that take ordinary pods have space for.
type Room struct {
	Nodes, Sandboxes int64
	// OnlyOwnNamespace is set if the pods of other namespaces could not be read, so that there may be less room.
	OnlyOwnNamespace bool
}

// Quota is one line of a namespace's quota, with the number of sandboxes that it holds if they have it to themselves.
type Quota struct {
	Name      string
	Sandboxes int64
}

// Attachment is the client's end of a command's streams. Stdin may be nil.
type Attachment struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal must be set if, and only if, the sandbox has one.
	Terminal Terminal
	// Start starts the command once the streams are connected, so that none of its output is missed.
	Start bool
}

// Terminal gives the size of a terminal, at first and after each change. It is closed when the terminal is done with.
type Terminal <-chan TerminalSize

// TerminalSize is in characters.
type TerminalSize struct{ Rows, Columns uint16 }

// Waiting is for a back end in which creating a sandbox can take long.
type Waiting struct {
	// Context, if it is set, ends the wait, and the creation is then undone.
	Context context.Context //nolint:containedctx // The creation's own context must outlast an interruption.
	// ForRoom waits until the sandbox fits. Without it, a sandbox that does not fit is an error.
	ForRoom bool
	// Notify may be nil. It may get the same sentence many times.
	Notify func(sentence string)
}

// Say tells a person what is being waited for.
func (w Waiting) Say(sentence string) {
	if w.Notify != nil {
		w.Notify(sentence)
	}
}

// ConditionalRemover is a back end that keeps a sandbox's marks and volumes in the sandbox itself, and can refuse a
// removal if they have changed. A removal and a keep then need no handshake. Its Inspect reads the marks too.
type ConditionalRemover interface {
	// RemoveUnchanged removes a sandbox, even a running one. If its marks or its state are no longer those that were
	// read, the error is ErrChanged. It is no error if the sandbox is gone.
	RemoveUnchanged(ctx context.Context, s Sandbox) error
}

// ErrChanged is the error of a removal whose sandbox has changed since it was judged.
var ErrChanged = errors.New("it has changed since it was judged")
