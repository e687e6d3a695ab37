package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

// Verdict says whether a sandbox is still needed.
type Verdict string

// The verdicts. A sandbox gets the first that holds.
const (
	Other    Verdict = "other"
	InUse    Verdict = "in-use"
	Kept     Verdict = "kept"
	Recent   Verdict = "recent"
	LeftOver Verdict = "left-over"
)

// Verdicts lists them in order.
var Verdicts = []Verdict{Other, InUse, Kept, Recent, LeftOver}

// Policy is what a project asks of the judgement.
type Policy struct {
	Project    string
	Protect    []string
	MinAge     time.Duration
	KeepFailed time.Duration
	// Idle, if set, is how long a quiet sandbox still counts as in use.
	Idle *time.Duration
	// IgnoreKept judges as though nothing asked to be kept. Missing facts still keep a sandbox.
	IgnoreKept bool
}

// Judgement is a verdict with its reason in plain words.
type Judgement struct {
	Verdict Verdict
	Reason  string
}

// Judge decides whether a sandbox is needed at now, a time on the engine's clock.
func Judge(s Sandbox, p Policy, now time.Time) Judgement {
	switch {
	case s.Runtime != "":
		return Judgement{Other, fmt.Sprintf("%s manages it; %s", s.Runtime, s.howToDelete())}
	case s.Project() != p.Project:
		return Judgement{Other, "belongs to project " + s.Project()}
	case s.Unreadable != nil:
		return Judgement{Kept, "cannot be judged: " + s.Unreadable.Error()}
	}
	lease := s.Lease()
	need := s.need(lease, now)
	idle := need != "" && p.Idle != nil && s.Quiet && s.mayBeIdle(*p.Idle, now)
	if need != "" && !idle {
		return Judgement{InUse, need}
	}
	if reason := s.doubt(lease); reason != "" {
		return Judgement{Kept, reason}
	}
	reasons := s.whyUnneeded(lease, now)
	if idle {
		reasons = append(reasons, fmt.Sprintf("idle: no log line for %s, and no CPU use", units.Duration(*p.Idle)))
	}
	if reason := s.wish(p, now); reason != "" {
		if !p.IgnoreKept {
			return Judgement{Kept, reason}
		}
		reasons = append(reasons, "was kept ("+reason+")")
	}
	last := s.lastEvent(lease, now)
	reason := strings.Join(append(reasons, last.what+" "+units.Ago(last.at, now)), "; ")
	if p.MinAge > 0 && now.Sub(last.at) < p.MinAge {
		return Judgement{Recent, fmt.Sprintf("%s, under min-age (%s)", reason, units.Duration(p.MinAge))}
	}
	return Judgement{LeftOver, reason}
}

// WhyKept returns why the sandbox is to stay once its work has ended, whatever its owner and lease say now.
func (s Sandbox) WhyKept(p Policy, now time.Time) string {
	s.Marks = append(slices.Clone(s.Marks), marks.Mark{Kind: marks.Release, Created: now.Add(time.Hour)})
	if judgement := Judge(s, p, now); judgement.Verdict == Kept {
		return judgement.Reason
	}
	return ""
}

// need returns what uses the sandbox, if anything does.
func (s Sandbox) need(lease Lease, now time.Time) string {
	switch _, released := s.released(); {
	case s.Visited:
		return "a shell is open in a copy of it"
	case released:
		return ""
	case s.Owner.State == owner.Alive:
		return s.Owner.Reason
	case s.Starting:
		return "run is about to start it"
	case lease.holds(now):
		return "lease holds for " + units.Age(lease.Ends.Sub(now)) + " more"
	case s.Execs > 0:
		return text.Count(s.Execs, "exec") + " running in it"
	case !s.Running(), s.Owner.State == owner.Dead, lease.expired(now):
		return ""
	case s.Owner.State == owner.Unknown:
		return fmt.Sprintf("%s; %s", s.State, s.Owner.Reason)
	case lease.Err != nil:
		return fmt.Sprintf("%s; its lease cannot be read: %v", s.State, lease.Err)
	}
	return fmt.Sprintf("%s, with no owner or lease to say that it is done", s.State)
}

// doubt returns a fact that cannot be read and that might call for the sandbox.
func (s Sandbox) doubt(lease Lease) string {
	if slices.ContainsFunc(s.Marks, func(m marks.Mark) bool { return m.Foreign }) {
		return "has a mark that this release cannot read"
	}
	if s.ImageGone {
		return "its image is gone, so its labels cannot be told from inherited ones; \"sandboxes rm -f\" removes it"
	}
	if _, released := s.released(); lease.Err != nil && !released {
		return "its lease cannot be read: " + lease.Err.Error()
	}
	return ""
}

// wish returns why the sandbox is to be kept although nothing uses it.
func (s Sandbox) wish(p Policy, now time.Time) string {
	if reason := s.keepMark(now); reason != "" {
		return reason
	}
	if role := s.Role(); role != "" && slices.Contains(p.Protect, role) {
		return fmt.Sprintf("role %s is protected", role)
	}
	if at, failed := s.failed(); failed && p.KeepFailed > 0 && now.Sub(at) < p.KeepFailed {
		return fmt.Sprintf("failed with exit code %d %s; keep-failed is %s", s.ExitCode, units.Ago(at, now), units.Duration(p.KeepFailed))
	}
	return ""
}

func (s Sandbox) whyUnneeded(lease Lease, now time.Time) []string {
	var reasons []string
	last := s.lastEvent(lease, now).what
	if _, released := s.released(); released {
		if last != eventReleased {
			reasons = append(reasons, eventReleased)
		}
		return reasons
	}
	if s.Owner.State == owner.Dead || s.Owner.State == owner.Unknown {
		reasons = append(reasons, s.Owner.Reason)
	}
	if lease.expired(now) && last != eventLeaseEnded {
		reasons = append(reasons, eventLeaseEnded)
	}
	return reasons
}
