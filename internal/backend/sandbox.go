package backend

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Sandbox is the public facts about a sandbox, together with what is needed to act on it.
type Sandbox struct {
	sandbox.Sandbox

	// ContainerName differs from Name if the sandbox's manager knows it by another name.
	ContainerName string
	// Inspected is false if only the facts in a listing could be read.
	Inspected bool
	Marks     marks.Set
	// Env has the values of its environment variables, so that Mask can hide them.
	Env      []string
	Terminal bool
	// OpenStdin is set if its command takes input from whoever attaches.
	OpenStdin bool
	// NeverKilled is set if it asks for endless time to shut down. Stop gives it StopTimeout instead.
	NeverKilled bool
	// AnonymousVolumes are the volumes that go when the sandbox is removed.
	AnonymousVolumes []string
	// PossiblyAnonymousVolumes are named in a plan, because the back end may remove them with the sandbox.
	// They are never removed by name.
	PossiblyAnonymousVolumes []string
	// WritableBytes is the size of the files that it has written. It is nil unless it was asked for and is known.
	WritableBytes *int64
	// LogBytes is the size of its log. It is read together with WritableBytes, and is nil if it is not known.
	LogBytes *int64
	// LayerDirs are the directories of its writable layer and then of its image's layers, on the machine that it runs on.
	// They may not be known.
	LayerDirs []string
	// SetUp is set if its setup has succeeded. It is read only if InspectOptions.Setup asks for it.
	SetUp bool
}

// ExitKilled is the exit code of a process that SIGKILL has ended.
const ExitKilled = 137

// Facts returns the part that is public, and that a verdict is judged from.
func (s Sandbox) Facts() sandbox.Sandbox { return s.Sandbox }

// KeyNames lists the variables in which it has placeholders.
func (s Sandbox) KeyNames() []string {
	return strings.FieldsFunc(s.ownLabel(LabelKeys), func(r rune) bool { return r == ',' })
}

// HasProxy reports whether it was created with an allowlist or with keys.
func (s Sandbox) HasProxy() bool { return s.HasAllowlist || s.ownLabel(LabelKeys) != "" }

// BeingRemoved reports whether a removal is under way or was cut short. Either way, the sandbox never runs again.
func (s Sandbox) BeingRemoved() bool {
	return s.State == sandbox.StateRemoving || s.State == sandbox.StateDead
}

// SetEnv records the environment variables, each of which is NAME=VALUE, or a NAME that is taken out of the image's.
func (s *Sandbox) SetEnv(env []string) {
	s.Env, s.EnvNames = env, make([]string, 0, len(env))
	for _, variable := range env {
		if name, _, isSet := strings.Cut(variable, "="); isSet {
			s.EnvNames = append(s.EnvNames, name)
		}
	}
}

// NewMark returns a mark on the sandbox, which has not been written yet.
func (s Sandbox) NewMark(kind marks.Kind) marks.Mark {
	return marks.Mark{Kind: kind, Project: s.Project(), Sandbox: s.ID, Fields: map[marks.Field]string{}}
}

// SetMarks works out the facts that come from the sandbox's marks and labels, and checks the processes that they name.
// Every back end calls it, so that a mark means the same on all of them.
func (s *Sandbox) SetMarks(set marks.Set, now time.Time) {
	s.Marks = set
	s.UnknownMark = slices.ContainsFunc(set, func(m marks.Mark) bool { return m.Unknown })
	s.Renewed, s.Released, s.StopRequested = s.markedAt(marks.Renew), s.markedAt(marks.Release), s.markedAt(marks.Stop)
	s.Lease, s.Keep, s.CutShort = s.readLease(), s.readKeep(), s.markedAt(marks.CutShort)
	s.Limits.DiskBytes, s.OverDiskLimit = s.DiskLimit().Bytes, s.stoppedOverDiskLimit()
	unsaved, _ := set.Latest(marks.Unsaved)
	s.WorkAtRisk = unsaved.Fields[marks.Reason]
	s.ShellOpen, s.Claimed = false, false
	for _, claim := range set.Of(marks.Shell) {
		if claim.Expired(now) == "" {
			inItself := claim.Fields[marks.If] == marks.IfResumed
			s.ShellOpen, s.Claimed = s.ShellOpen || !inItself, s.Claimed || inItself
		}
	}
	s.Starting = s.State == sandbox.StateCreated && s.CreatedByClient() &&
		owner.Check(s.Labels[LabelCreator], 0).State == sandbox.OwnerAlive
	s.CheckOwner(now)
}

// CheckOwner looks whether the sandbox's owner is alive now.
func (s *Sandbox) CheckOwner(now time.Time) {
	token := s.Labels[sandbox.LabelOwner]
	if _, detached := s.Marks.Latest(marks.Detach); detached {
		token = ""
	}
	s.Owner = owner.Check(token, now.Sub(s.Created))
}

func (s Sandbox) markedAt(kind marks.Kind) time.Time {
	mark, _ := s.Marks.Latest(kind)
	return mark.Created
}

func (s Sandbox) readLease() sandbox.Lease {
	from, ttl := s.Created, s.Labels[sandbox.LabelTTL]
	if renewal, renewed := s.Marks.Latest(marks.Renew); renewed {
		from, ttl = renewal.Created, cmp.Or(renewal.Fields[marks.TTL], ttl)
	}
	if ttl == "" {
		return sandbox.Lease{}
	}
	length, err := units.ParseDuration(ttl)
	if err != nil {
		return sandbox.Lease{TTL: ttl, Err: err}
	}
	return sandbox.Lease{TTL: ttl, Ends: from.Add(length)}
}

func (s Sandbox) readKeep() *sandbox.Keep {
	mark, marked := s.Marks.Latest(marks.Keep)
	if !marked {
		return nil
	}
	keep := &sandbox.Keep{Reason: mark.Fields[marks.Reason], IfFailed: mark.Fields[marks.If] == marks.IfFailed}
	// If the period cannot be read, the sandbox is kept for good.
	if period, err := units.ParseDuration(mark.Fields[marks.For]); err == nil {
		keep.Until = mark.Created.Add(period)
	}
	return keep
}
