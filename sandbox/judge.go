package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Verdict says whether a sandbox is still needed.
type Verdict string

// The verdicts. A sandbox gets the first one that applies.
const (
	// Other is a sandbox of another project or another program.
	Other Verdict = "other"
	// InUse is a sandbox that something is using now.
	InUse Verdict = "in-use"
	// Kept is a sandbox that a person or a rule wants kept, whose facts cannot be read, or whose work cannot be saved.
	Kept Verdict = "kept"
	// Recent is a sandbox that nothing needs, but that is younger than [Rules.MinAge].
	Recent Verdict = "recent"
	// LeftOver is a sandbox that a prune may stop and remove.
	LeftOver Verdict = "left-over"
)

// Verdicts lists the verdicts in the order in which they are tried.
func Verdicts() []Verdict { return []Verdict{Other, InUse, Kept, Recent, LeftOver} }

// Needed reports whether removing a sandbox with this verdict could lose something that someone wants.
func (v Verdict) Needed() bool { return v != Recent && v != LeftOver }

// Judgement is a verdict with its reason in plain words.
type Judgement struct {
	Verdict Verdict
	Reason  string
}

// Judge decides whether a sandbox is needed at now, which is a time on the engine's clock.
func Judge(s Sandbox, rules Rules, now time.Time) Judgement {
	judgement := judge(s, rules, now)
	if lost := s.LostFiles(); lost != "" && judgement.Verdict != Other {
		judgement.Reason += "; " + lost
	}
	return judgement
}

func judge(s Sandbox, rules Rules, now time.Time) Judgement {
	switch {
	case s.Manager != "":
		return Judgement{Other, fmt.Sprintf("%s manages it; %s", s.Manager, s.howToDelete())}
	case !s.BelongsTo(rules.Project):
		return Judgement{Other, "belongs to project " + s.Project()}
	case rules.NameTakenBy != "":
		return Judgement{Other, fmt.Sprintf("belongs to another project called %s, at %s", s.Project(), rules.NameTakenBy)}
	case s.Unreadable != nil:
		return Judgement{Kept, "cannot be judged: " + s.Unreadable.Error()}
	}

	inUse := s.inUseReason(now)
	idle := inUse != "" && rules.Idle != nil && s.Quiet && s.MayBeIdle(*rules.Idle, now)
	if inUse != "" && !idle {
		return Judgement{InUse, inUse}
	}
	if reason := s.unreadableReason(rules, now); reason != "" {
		return Judgement{Kept, reason}
	}

	reasons := s.notInUseReasons(now)
	if idle {
		reasons = append(reasons, fmt.Sprintf("idle: no log line for %s, and no CPU use", units.Duration(*rules.Idle)))
	}
	if reason := s.keepReason(rules, now); reason != "" {
		if !rules.IgnoreKept {
			return Judgement{Kept, reason}
		}
		reasons = append(reasons, "was kept ("+reason+")")
	}

	if s.WorkAtRisk != "" && rules.Unsaved != DiscardUnsaved {
		return Judgement{Kept, s.WorkAtRisk}
	}

	last := s.lastEvent(now)
	reason := strings.Join(append(reasons, last.what+" "+units.Ago(last.at, now)), "; ")
	if rules.MinAge > 0 && now.Sub(last.at) < rules.MinAge {
		return Judgement{Recent, fmt.Sprintf("%s, which is less than min-age (%s)", reason, units.Duration(rules.MinAge))}
	}
	return Judgement{LeftOver, reason}
}

// MayBeIdle reports whether the sandbox would count as idle if it were found to be quiet for the period.
func (s Sandbox) MayBeIdle(period time.Duration, now time.Time) bool {
	return s.State == StateRunning && s.Unreadable == nil && s.Owner.State != OwnerAlive &&
		!s.Lease.Active(now) && s.Execs == 0 && !s.ShellOpen && !s.Claimed && now.Sub(s.Started) >= period
}

// SeemsAbandoned reports whether the sandbox is running although its owner has died or its lease has ended.
// Someone may have attached to it since, which only its output would show.
func (s Sandbox) SeemsAbandoned(now time.Time) bool {
	return s.Running() && !s.IsReleased() && s.inUseReason(now) == ""
}

// inUseReason says what is using the sandbox. It is empty if nothing is.
func (s Sandbox) inUseReason(now time.Time) string {
	switch {
	case s.ShellOpen && s.Node != "":
		return "a shell is open in it"
	case s.ShellOpen:
		return "a shell is open in a copy of it"
	case s.Claimed && s.Running():
		return "someone is attached to it"
	case s.Claimed:
		return "someone is about to start it"
	case s.IsReleased():
		return ""
	case s.Owner.State == OwnerAlive:
		return cmp.Or(s.Owner.Reason, "its owner is alive")
	case s.Starting:
		return "run is about to start it"
	case s.Lease.Active(now):
		return "lease lasts for " + units.Age(s.Lease.Ends.Sub(now)) + " more"
	case s.Execs > 0:
		return text.Count(s.Execs, "exec") + " running in it"
	case !s.Running(), s.OverDiskLimit && s.PausedByStop() && s.Keep != nil:
		return ""
	case s.someoneCameBack(now):
		return fmt.Sprintf("%s; someone started it %s, and nothing says that they are done", s.State, units.Ago(s.Started, now))
	case s.Owner.State == OwnerDead, s.Lease.expired(now):
		return ""
	case s.Owner.State == OwnerUnknown:
		return fmt.Sprintf("%s; %s", s.State, s.Owner.Reason)
	case s.Lease.Err != nil:
		return fmt.Sprintf("%s; its lease cannot be read: %v", s.State, s.Lease.Err)
	}
	return fmt.Sprintf("%s, with no owner or lease to say that it is done", s.State)
}

const imageGoneReason = "its image is gone, so it may only have inherited its labels and be no sandbox; " +
	`"sandboxes rm -f" removes it`

// unreadableReason names a missing fact that might show the sandbox to be needed.
func (s Sandbox) unreadableReason(rules Rules, now time.Time) string {
	switch {
	case rules.Unreadable != nil:
		return "cannot be judged: " + rules.Unreadable.Error()
	case s.UnknownMark:
		return "has a mark that this release cannot read"
	case s.ImageGone:
		return imageGoneReason
	case s.Lease.Err != nil && !s.IsReleased():
		return "its lease cannot be read: " + s.Lease.Err.Error()
	}
	return s.unknownOwnerReason(now)
}

// unknownOwnerReason keeps a stopped sandbox whose owner may be alive, unless a release or a lease says that it is done.
func (s Sandbox) unknownOwnerReason(now time.Time) string {
	if s.Owner.State != OwnerUnknown || s.Running() || s.IsReleased() || s.Lease.expired(now) {
		return ""
	}
	left := UnknownOwnerPeriod - now.Sub(s.lastEvent(now).at)
	if left <= 0 {
		return ""
	}
	return fmt.Sprintf(`%s, so it may be alive; kept for %s, of which %s is left, or until "sandboxes release"`,
		s.Owner.Reason, units.Duration(UnknownOwnerPeriod), units.Age(left))
}

// keepReason says why the sandbox is kept although nothing uses it. It is empty if it is not kept.
func (s Sandbox) keepReason(rules Rules, now time.Time) string {
	if reason := s.keepRequestReason(now); reason != "" {
		return reason
	}
	if role := s.Role(); role != "" && slices.Contains(rules.Protect, role) {
		return fmt.Sprintf("role %s is protected", role)
	}
	failedAt := latest(s.Created, s.Finished)
	if s.failed() && rules.KeepFailed > 0 && now.Sub(failedAt) < rules.KeepFailed {
		how := fmt.Sprintf("failed with exit code %d", s.ExitCode)
		if s.TimedOut || s.SetupFailed {
			how = s.HowItEnded()
		} else if s.ExitCode == 0 {
			how = "failed, because it was ended from outside"
		}
		return fmt.Sprintf("%s, %s; keep-failed is %s", how, units.Ago(failedAt, now), units.Duration(rules.KeepFailed))
	}
	return ""
}

func (s Sandbox) keepRequestReason(now time.Time) string {
	if s.Keep == nil || s.Keep.IfFailed && !s.failed() {
		return ""
	}
	reason := "marked to keep"
	if until := s.Keep.Until; !until.IsZero() {
		if !now.Before(until) {
			return ""
		}
		reason += " for " + units.Age(until.Sub(now)) + " more"
	}
	if s.Keep.Reason != "" {
		reason += ": " + s.Keep.Reason
	}
	return reason
}

// notInUseReasons leaves out the last event, because that ends the reason anyway.
func (s Sandbox) notInUseReasons(now time.Time) []string {
	last := s.lastEvent(now).what
	var reasons []string
	if s.IsReleased() {
		if last != eventReleased {
			reasons = append(reasons, eventReleased)
		}
		return reasons
	}
	if s.Owner.State == OwnerDead || s.Owner.State == OwnerUnknown {
		reasons = append(reasons, s.Owner.Reason)
	}
	if s.Lease.expired(now) && last != eventLeaseEnded {
		reasons = append(reasons, eventLeaseEnded)
	}
	return reasons
}
