// Package sandbox describes a sandbox, and judges whether it is still needed.
//
// A sandbox is a container in which an agent works, with labels that name its project. This package only computes:
// [Judge] takes the facts about one sandbox, the project's [Rules] and the time, and returns a [Verdict] with its
// reason. To read and change real sandboxes, use package harness.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/failure"
)

// State says whether a sandbox's command is running. The values are those of docker ps.
type State string

// The states of a sandbox.
const (
	StateCreated    State = "created"
	StateRunning    State = "running"
	StatePaused     State = "paused"
	StateRestarting State = "restarting"
	StateExited     State = "exited"
	StateRemoving   State = "removing"
	StateDead       State = "dead"
)

// Sandbox is the facts about one sandbox at one moment. Its times are on the engine's clock,
// and a time is zero if the event has not happened.
type Sandbox struct {
	ID     string
	Name   string
	Labels map[string]string
	// Manager is set if the sandbox belongs to another program, which makes it read-only here.
	Manager Manager
	// Node is the machine that it runs on, if it is a pod that the cluster has found room for.
	Node string

	// IsolatedBy names its runtime if that may have a kernel of its own, as gVisor's runsc has. The engine then cannot see
	// its processes or the files outside its volumes, and those files may be gone once it has stopped.
	IsolatedBy string

	// Image is the reference that the sandbox was created from.
	Image   string
	ImageID string
	// Outdated is set if the project has since built a newer version of that image.
	Outdated bool

	State    State
	Created  time.Time
	Started  time.Time
	Finished time.Time
	// ExitCode has a meaning only if [Sandbox.Exited] reports true. It is [ExitTimedOut] if TimedOut is set.
	ExitCode int
	// Timeout is how long it may run after each start. Zero means no limit.
	Timeout time.Duration
	// TimedOut is set if it was stopped because it reached its Timeout.
	TimedOut bool
	// SetupFailed is set if its setup failed, so that its command did not run.
	SetupFailed bool
	// OOMKilled is set if a process in the sandbox was killed because memory ran out.
	OOMKilled bool
	// OverDiskLimit is set if it was stopped or paused because it went over its disk limit, and is still kept for that.
	OverDiskLimit bool
	// Restarted is set if its restart policy, and not a person, started it last. That includes a start of the engine.
	Restarted bool
	// AutoRemove is set if it was created with docker run --rm, so that stopping it also removes it.
	AutoRemove bool
	// StopTimeout is how long it gets to shut down before it is killed.
	StopTimeout time.Duration

	Limits Limits
	Mounts []Mount
	// EnvNames lists its environment variables. Their values are left out, because they may be secrets.
	EnvNames []string
	// HasAllowlist is set if it was created on a network from which only the allowed hosts can be reached.
	HasAllowlist bool
	// Ports are its published ports. It has none unless it is running.
	Ports Ports
	// Services names the containers that run beside it, such as a database, and that are removed with it.
	Services []string

	Owner Owner
	Lease Lease
	// Keep is the request to keep it, or nil if there is none.
	Keep *Keep
	// Renewed, Released and StopRequested are when each of those was last asked for.
	Renewed       time.Time
	Released      time.Time
	StopRequested time.Time

	// CutShort is when its run was ended from outside, as by a time limit or a closed terminal. That is a failure.
	CutShort time.Time
	// LastOutput is when it last wrote a line. It is read only if [Sandbox.SeemsAbandoned].
	LastOutput time.Time

	// Execs counts the commands that docker exec is running in it. A running health check does not count as one.
	Execs int
	// Starting is set while the process that created it is about to start it.
	Starting bool
	// ShellOpen is set while a shell is open in a copy of it or, on a cluster, among its files while it is stopped.
	ShellOpen bool
	// Claimed is set while someone is attached to it with docker harness attach, or is about to start it again.
	Claimed bool
	// Quiet is set if it was watched for [Rules.Idle], and wrote no log line and used no CPU.
	Quiet bool

	// WorkAtRisk is why its work was not saved when a removal last tried that. The next removal tries again.
	WorkAtRisk string

	// UnknownMark is set if a later release has recorded something about it that this release cannot read.
	UnknownMark bool
	// ImageGone is set if its image was deleted, so that its labels cannot be told from labels that it inherited.
	ImageGone bool
	// Unreadable is why some of these facts are missing. Such a sandbox is never left over.
	Unreadable error
}

// The exit codes of a sandbox whose command did not end by itself.
const (
	// ExitTimedOut is also what the timeout command exits with.
	ExitTimedOut = 124
	// ExitSetupFailed is also the code of docker run's own failures.
	ExitSetupFailed = 125
)

// Limits is the most that a sandbox may use. Zero means no limit.
type Limits struct {
	// NanoCPUs is in billionths of a CPU.
	NanoCPUs    int64
	MemoryBytes int64
	// PIDs counts processes and threads.
	PIDs int64
	// DiskBytes counts the files that go with the sandbox: its writable layer and its anonymous volumes.
	DiskBytes int64
}

// ProcessesExhausted reports whether this many processes and threads leave no room to start more.
// It allows for a few that have just ended, as a shell does when it cannot fork.
func (l Limits) ProcessesExhausted(count int64) bool {
	return l.PIDs > 0 && count >= l.PIDs-min(max(l.PIDs/50, 2), l.PIDs/4)
}

// DescribeProcessLimit explains a sandbox that has this many processes and threads, and can start no more.
func (s Sandbox) DescribeProcessLimit(count int64) string {
	return fmt.Sprintf("at its process limit, with %d of %d processes and threads, so no more can start. "+
		"To raise the limit: docker harness limits set --pids %d %s", count, s.Limits.PIDs, 2*s.Limits.PIDs, s.Name)
}

// MountType is the kind of a mount, as Docker names it.
type MountType string

// The usual kinds of mount.
const (
	MountBind   MountType = "bind"
	MountVolume MountType = "volume"
	MountTmpfs  MountType = "tmpfs"
)

// Mount is a volume or a directory of the host that a sandbox can see.
type Mount struct {
	Type MountType
	// Source is the volume's name or the directory's path.
	Source      string
	Destination string
	ReadOnly    bool
}

// Project is the name of the project that the sandbox belongs to.
func (s Sandbox) Project() string { return s.Labels[LabelProject] }

// Role says what the sandbox is for, such as "coder".
func (s Sandbox) Role() string { return s.Labels[LabelRole] }

// Run names the group of sandboxes that it was started with.
func (s Sandbox) Run() string { return s.Labels[LabelRun] }

// Title describes its work in one line.
func (s Sandbox) Title() string { return s.Labels[LabelTitle] }

// BelongsTo reports whether the project may change the sandbox.
func (s Sandbox) BelongsTo(project string) bool {
	return s.Manager == "" && project != "" && s.Project() == project
}

// CheckBelongsTo returns an error that matches [ErrNotOurs] if the project may only read the sandbox.
func (s Sandbox) CheckBelongsTo(project string) error {
	switch {
	case s.BelongsTo(project):
		return nil
	case s.Manager != "":
		return failure.New(ErrNotOurs, "%s manages it, so it is read-only here; %s", s.Manager, s.howToDelete())
	}
	return failure.New(ErrNotOurs, "it is read-only here, because it belongs to project %s: act on it from %s",
		s.Project(), cmp.Or(s.Labels[LabelWorkdir], "that project's directory"))
}

// CheckSharesKernel returns an error if the engine cannot see into the sandbox.
func (s Sandbox) CheckSharesKernel() error {
	if s.IsolatedBy == "" {
		return nil
	}
	return failure.New(errors.ErrUnsupported, "its runtime %s may have a kernel of its own, which the engine cannot see into", s.IsolatedBy)
}

// LostFiles says which of a stopped sandbox's files may be gone. It is empty if none can be.
func (s Sandbox) LostFiles() string {
	if s.IsolatedBy == "" || s.Running() || s.Started.IsZero() {
		return ""
	}
	return "its runtime " + s.IsolatedBy + " may have dropped the files outside its volumes when it stopped"
}

// Running reports whether the sandbox has processes. It is also true of one that is paused or restarting.
func (s Sandbox) Running() bool {
	return s.State == StateRunning || s.State == StatePaused || s.State == StateRestarting
}

// Exited reports whether the sandbox has an exit code. One whose command could not be started has a code too.
func (s Sandbox) Exited() bool {
	return !s.Running() && (!s.Finished.IsZero() || s.ExitCode != 0)
}
