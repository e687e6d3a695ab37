// Package backend is the interface between the client and a place where sandboxes run.
//
// A back end reports facts and carries out orders. It never decides whether a sandbox is needed: package sandbox
// judges that, and package lifecycle acts on the verdict. Package conformance tests that a back end keeps the
// promises that are written here.
package backend

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/egress/refusal"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Backend is what every back end can do. Its methods are safe to call from several goroutines.
type Backend interface {
	marks.Store

	// Concurrency is how many requests are worth making at once.
	Concurrency() int
	// Host reads the back end's clock and size.
	Host(ctx context.Context) (Host, error)

	// List reads the sandboxes that the query selects, with their marks.
	List(ctx context.Context, query Query) (Survey, error)
	// Find reads the one sandbox that has a name or an ID prefix. It is quicker than List, and may leave out its marks.
	Find(ctx context.Context, project, name string) (Sandbox, error)
	// Inspect reads a sandbox again, except for its marks. If it has been removed, the error is sandbox.ErrGone.
	Inspect(ctx context.Context, s Sandbox, options InspectOptions) (Sandbox, error)
	// Logs returns the last lines that a sandbox wrote, on both streams.
	Logs(ctx context.Context, s Sandbox, lines int) (string, error)
	// CopyLogs writes a sandbox's log as it is. With LogOptions.Follow, it returns when the sandbox has stopped.
	CopyLogs(ctx context.Context, s Sandbox, options LogOptions, stdout, stderr io.Writer) error
	// FindRepositories looks for git repositories among the files that would be removed with a sandbox.
	// It makes the sandbox in use only if that is running and IsolatedBy is set. If the sandbox has WritableBytes, that must have been read since it last ran.
	FindRepositories(ctx context.Context, s Sandbox) (Repositories, error)
	// Read runs a script that sees a sandbox's repositories and mounts at their own paths, in any state of the sandbox.
	// The script has none of the sandbox's variables. Unless it has to run in the sandbox itself, it has no network and changes no file.
	// If it exits with code 127, the error is ErrNoGit.
	Read(ctx context.Context, s Sandbox, reading Reading) error

	// Create makes a sandbox without starting it. If it fails, it leaves nothing behind.
	Create(ctx context.Context, spec Spec) (Created, error)
	// Start starts a sandbox's command.
	Start(ctx context.Context, id string) error
	// Wait returns the exit code of a sandbox's command once it is not running.
	Wait(ctx context.Context, id string) (int, error)
	// Exec runs another command in a running sandbox, and returns its exit code.
	Exec(ctx context.Context, id string, exec Exec) (int, error)
	// EndExec ends the command that was given this value of ExecVariable, if it is still running.
	// The user is that of its Exec.
	EndExec(ctx context.Context, id, user, value string) error

	// Stop ends a sandbox's command, and kills it after the stop timeout. It is no error if the sandbox is gone.
	Stop(ctx context.Context, s Sandbox) error
	// Pause freezes a sandbox's processes. It is no error if the sandbox is gone.
	Pause(ctx context.Context, id string) error
	// Unpause undoes Pause.
	Unpause(ctx context.Context, id string) error
	// Remove removes a sandbox with its anonymous volumes, and refuses one that is running unless force is set.
	// It is no error if the sandbox is gone.
	Remove(ctx context.Context, id string, force bool) error
	// RemoveVolume removes a volume. It is no error if the volume is gone, or if it stays because it is in use.
	RemoveVolume(ctx context.Context, name string) error
}

// Allowlister is a back end that can give a sandbox its Spec.Proxy.
type Allowlister interface {
	// Refusals returns the requests that a sandbox was refused, including those that the store already has.
	Refusals(ctx context.Context, s Sandbox, store refusal.Store) ([]refusal.Refusal, error)
	// StartProxy returns when the proxy of a sandbox that is about to be started again is listening.
	StartProxy(ctx context.Context, s Sandbox) error
	// RemoveNetwork removes what enforced the allowlist of a sandbox that is gone.
	RemoveNetwork(ctx context.Context, s Sandbox) error
}

// CompanionRunner is a back end that can run containers beside a sandbox: its services, and the relay of its ports.
type CompanionRunner interface {
	// StartCompanions returns when they are all ready.
	StartCompanions(ctx context.Context, s Sandbox) error
	// StopCompanions keeps their files.
	StopCompanions(ctx context.Context, s Sandbox) error
	// RemoveCompanions removes those of a sandbox that is gone, with their volumes and the network that was made for them.
	RemoveCompanions(ctx context.Context, s Sandbox) error
}

// PortChecker is a back end that can tell what holds a port of the host.
type PortChecker interface {
	// CheckPorts returns an error that names the holder, if a port that a sandbox or its relay needs to start is taken.
	CheckPorts(ctx context.Context, s Sandbox) error
}

// ProcessCounter is a back end that can count the processes and threads in a running sandbox.
type ProcessCounter interface {
	CountProcesses(ctx context.Context, id string) (int64, error)
}

// VolumeTracker is a back end that knows for which sandbox it created a named volume.
type VolumeTracker interface {
	// EmptyNewVolumes lists the named volumes that were created for a sandbox, and that have nothing in them.
	EmptyNewVolumes(ctx context.Context, s Sandbox) []string
}

// MemoryMeter is a back end that can tell whether there is memory for another sandbox.
type MemoryMeter interface {
	// ReadMemory may overstate what is in use, as long as that leaves at least enough bytes free.
	// Memory.Started includes the sandboxes that have ended only if withEnded is set.
	ReadMemory(ctx context.Context, enough int64, withEnded bool) (Memory, error)
}

// ImageStore is a back end that stores the images which projects build.
type ImageStore interface {
	// HasImages reports whether any image may have been built by the project.
	HasImages(ctx context.Context, project string) (bool, error)
}

// InspectOptions ask for facts that take longer to read.
type InspectOptions struct {
	// Size asks for Sandbox.WritableBytes.
	Size bool
	// LastOutput asks for Sandbox.LastOutput, if the sandbox seems abandoned by the marks that it had before.
	LastOutput bool
	// Idle, if it is set, has a quiet sandbox watched again, to see whether it is still quiet.
	Idle *time.Duration
	// Setup asks for Sandbox.SetUp.
	Setup bool
}

// LogOptions choose a part of a log, as the flags of docker logs do.
type LogOptions struct {
	Follow, Timestamps bool
	Since, Until       string
	// Tail, if it is set, is how many of the last lines to start with.
	Tail *int
	// Service, if it is set, asks for the log of one of the sandbox's services.
	Service string
}

// ExecVariable is the environment variable by which a command is found again, to end it.
const ExecVariable = "HARNESS_SHELL"

// ErrNotStarted matches the error of an Exec whose command could not be started. The message is the runtime's.
var ErrNotStarted = errors.New("the command could not be started")

// Exec is a command to run in a sandbox. Each stream may be nil.
type Exec struct {
	Command []string
	// Env is added to the sandbox's own environment variables.
	Env            []string
	User           string
	WorkingDir     string
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Only a Cluster takes these. On an engine, docker/cli's own code does that.
	Terminal Terminal
	Detached bool
	// EvenIfStopped runs the command among a stopped sandbox's files, which only a Cluster can.
	EvenIfStopped bool
}

// Host is the machine that sandboxes run on, which may not be the client's. A Cluster has a size of zero.
type Host struct {
	NanoCPUs    int64
	MemoryBytes int64
	// These are set if it accepts such a limit without enforcing it, as a rootless engine may.
	IgnoresCPUs, IgnoresMemory, IgnoresPIDs bool

	clock, readAt time.Time
}

// Enforced returns the limits without those that would have no effect.
func (h Host) Enforced(limits sandbox.Limits) sandbox.Limits {
	if h.IgnoresCPUs {
		limits.NanoCPUs = 0
	}
	if h.IgnoresMemory {
		limits.MemoryBytes = 0
	}
	if h.IgnoresPIDs {
		limits.PIDs = 0
	}
	return limits
}

// NewHost describes a host whose clock has just shown now.
func NewHost(now time.Time, nanoCPUs, memoryBytes int64) Host {
	return Host{NanoCPUs: nanoCPUs, MemoryBytes: memoryBytes, clock: now, readAt: time.Now()}
}

// Now is the time on the host's clock. It may lag a little, which only makes sandboxes look younger.
func (h Host) Now() time.Time { return h.clock.Add(time.Since(h.readAt)) }
