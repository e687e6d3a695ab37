package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Action is what is to be done to a sandbox, or what was done.
type Action int

// The actions. The zero Action changes nothing.
const (
	Leave Action = iota
	// Stop pauses a sandbox instead if stopping would remove it.
	Stop
	Remove
)

// Decision is an action with its reason.
type Decision struct {
	Action Action
	Reason string
	// Err is set if the sandbox is left because what was asked for is refused.
	Err error

	// force kills a running sandbox. Without it, the back end refuses one that was started after it was judged.
	force bool
	// unrecorded keeps the removal out of the history.
	unrecorded bool
}

// Decider looks at a sandbox as it is at this moment. If it decides to remove a running sandbox, it is asked again
// after the stop, with afterStop set, because a stop takes long enough for someone to come to need the sandbox.
type Decider func(s sandbox.Sandbox, now time.Time, afterStop bool) Decision

// neverStarted removes a sandbox even if it is kept, because there is no work in it.
var neverStarted = Decision{Action: Remove, Reason: "it never started", force: true, unrecorded: true}

// PlanPrune decides what a prune would do to a sandbox.
func PlanPrune(s sandbox.Sandbox, rules sandbox.Rules, now time.Time) Decision {
	// A prune tries again to save work that could not be saved before.
	s.WorkAtRisk = ""
	judgement := sandbox.Judge(s, rules, now)
	switch {
	case judgement.Verdict != sandbox.LeftOver:
		return Decision{Action: Leave, Reason: judgement.Reason}
	case !s.Running(), s.PausedByStop(), rules.MinAge == 0:
		if len(s.Services) > 0 {
			judgement.Reason += "; its services go with it: " + strings.Join(s.Services, ", ")
		}
		return Decision{Action: Remove, Reason: judgement.Reason}
	case s.AutoRemove:
		const why = "; only paused, as it was created with --rm and a stop would remove it"
		return Decision{Action: Stop, Reason: judgement.Reason + why}
	}
	// An agent may still be at work in it, so its files stay for the minimum age after the stop.
	return Decision{Action: Stop, Reason: judgement.Reason}
}

// AsPlanned carries out a decision of PlanPrune only if a new plan would say the same.
func AsPlanned(planned Decision, rules sandbox.Rules) Decider {
	return func(s sandbox.Sandbox, now time.Time, afterStop bool) Decision {
		fresh := PlanPrune(s, rules, now)
		switch {
		case s.Unreadable != nil:
			return Decision{Err: s.Unreadable}
		case afterStop && (fresh.Action == Leave || s.Running()):
			return Decision{Reason: "stopped, but not removed: " + fresh.Reason}
		case fresh.Action == Leave:
			return Decision{Reason: ChangedSincePlan + fresh.Reason}
		case fresh.Action != planned.Action:
			return Decision{Reason: ChangedSincePlan + "it is " + string(s.State)}
		}
		return planned
	}
}

// ChangedSincePlan starts the reason for leaving something that a plan was going to remove.
const ChangedSincePlan = "changed since the plan: "

// removeOnRequest ignores the minimum age, and refuses a sandbox that is needed unless force is set.
func removeOnRequest(rules sandbox.Rules, force bool) Decider {
	return func(s sandbox.Sandbox, now time.Time, _ bool) Decision {
		verdict := sandbox.Judge(s, rules, now)
		if verdict.Verdict.Needed() && !force {
			err := failure.New(sandbox.ErrNeeded, "it is %s (%s); -f removes it anyway", verdict.Verdict, verdict.Reason)
			return Decision{Err: err}
		}
		reason := fmt.Sprintf("removed on request while %s: %s", verdict.Verdict, verdict.Reason)
		return Decision{Action: Remove, Reason: reason, force: force}
	}
}

// stopAutoRemove is for a request to stop a sandbox that a stop would remove.
func stopAutoRemove(rules sandbox.Rules) Decider {
	return func(s sandbox.Sandbox, now time.Time, _ bool) Decision {
		if kept := keptAfterWork(s, rules, now); kept != "" {
			reason := fmt.Sprintf("only paused, as it is kept (%s) and a stop would remove it: it was created with --rm", kept)
			return Decision{Action: Stop, Reason: reason}
		}
		return Decision{Action: Remove, Reason: "stopped on request; it was created with --rm"}
	}
}

// commandEnded is for the caller that ran a sandbox and is done with it.
func commandEnded(rules sandbox.Rules) Decider {
	return func(s sandbox.Sandbox, now time.Time, _ bool) Decision {
		if s.Started.IsZero() && s.Unreadable == nil {
			return neverStarted
		}
		if s.Running() {
			return Decision{Reason: "it is still running"}
		}
		if kept := keptAfterWork(s, rules, now); kept != "" {
			return Decision{Reason: kept}
		}
		if s.EndedByStop() {
			return Decision{Reason: "it was stopped on request, and a stop removes nothing"}
		}
		reason := "its command ended"
		if s.TimedOut || s.SetupFailed {
			reason = s.HowItEnded()
		}
		if lost := s.LostFiles(); lost != "" {
			reason += "; " + lost
		}
		return Decision{Action: Remove, Reason: reason}
	}
}

// keptAfterWork says why a sandbox must stay once its work has ended, whatever its owner says now.
// It is empty if the sandbox may go.
func keptAfterWork(s sandbox.Sandbox, rules sandbox.Rules, now time.Time) string {
	if s.Lease.Active(now) && !s.IsReleased() {
		return "lease lasts for " + units.Age(s.Lease.Ends.Sub(now)) + " more"
	}
	// Whoever is attached to it too is done with it as well.
	s.Claimed = false
	// The host's clock may lag, and a release counts only if it is later than the start.
	s.Released = now.Add(time.Hour)
	if judgement := sandbox.Judge(s, rules, now); judgement.Verdict.Needed() {
		return judgement.Reason
	}
	return ""
}
