package sandbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// Lease is a promise that a sandbox is needed until some time.
type Lease struct {
	// TTL is as the label or mark has it, and empty if there is no lease.
	TTL  string
	Ends time.Time
	Err  error
}

// holds reports whether the lease protects its sandbox at now.
func (l Lease) holds(now time.Time) bool { return now.Before(l.Ends) }

// expired is false of a sandbox with no lease, or with one that cannot be read.
func (l Lease) expired(now time.Time) bool { return !l.Ends.IsZero() && !l.holds(now) }

// Lease runs from the last renewal, or else from the sandbox's creation.
func (s Sandbox) Lease() Lease {
	from, ttl := s.Created, s.Labels[labelTTL]
	if renewal, ok := s.Marks.Latest(marks.Renew); ok {
		from = renewal.Created
		if renewal.Fields[marks.TTL] != "" {
			ttl = renewal.Fields[marks.TTL]
		}
	}
	if ttl == "" {
		return Lease{}
	}
	d, err := units.ParseDuration(ttl)
	if err != nil {
		return Lease{TTL: ttl, Err: err}
	}
	return Lease{TTL: ttl, Ends: from.Add(d)}
}

// released returns when the sandbox was released, unless a renewal or a start has undone that.
func (s Sandbox) released() (time.Time, bool) {
	release, ok := s.Marks.Latest(marks.Release)
	renewal, _ := s.Marks.Latest(marks.Renew)
	undone := renewal.Created.After(release.Created) || !s.Restarted && s.Started.After(release.Created)
	return release.Created, ok && !undone
}

// keepMark returns the words of a keep mark that is in force.
func (s Sandbox) keepMark(now time.Time) string {
	mark, ok := s.Marks.Latest(marks.Keep)
	if _, failed := s.failed(); !ok || mark.Fields[marks.If] == ifFailed && !failed {
		return ""
	}
	reason := "marked to keep"
	// A period that cannot be read keeps the sandbox for good.
	if period, err := units.ParseDuration(mark.Fields[marks.For]); err == nil {
		left := period - max(now.Sub(mark.Created), 0)
		if left <= 0 {
			return ""
		}
		reason += " for " + units.Age(left) + " more"
	}
	if why := mark.Fields[marks.Reason]; why != "" {
		reason += ": " + why
	}
	return reason
}

// stoppedByUs returns when we stopped the sandbox, if that is how its last run ended.
func (s Sandbox) stoppedByUs() (time.Time, bool) {
	mark, ok := s.Marks.Latest(marks.Stop)
	if !ok || s.Running() {
		return time.Time{}, false
	}
	// A mark whose stop never happened must not excuse a failure long after it.
	inTime := s.Finished.Before(mark.Created.Add(s.StopTimeout + time.Minute))
	// Between a policy's restarts a stop has nothing to end, so the last exit comes before the mark.
	afterMark := s.Restarted || s.Started.Before(mark.Created) && s.Finished.After(mark.Created)
	return mark.Created, inTime && afterMark
}

func (s Sandbox) failed() (time.Time, bool) {
	_, ours := s.stoppedByUs()
	return latest(s.Created, s.Finished), !s.Running() && s.ExitCode != 0 && !ours
}

const (
	eventReleased   = "released"
	eventLeaseEnded = "lease ended"
)

type event struct {
	what string
	at   time.Time
}

// lastEvent is what min-age counts from.
func (s Sandbox) lastEvent(lease Lease, now time.Time) event {
	events := []event{{"created", s.Created}}
	if !s.Restarted {
		events = append(events, event{"started", s.Started})
	}
	if at, ours := s.stoppedByUs(); ours {
		events = append(events, event{"stopped", latest(at, s.Finished, s.Started.Add(1))})
	} else if !s.Running() && !s.Finished.IsZero() {
		// The engine can record a very short run's end before its start.
		events = append(events, event{fmt.Sprintf("exited (%d)", s.ExitCode), latest(s.Finished, s.Started.Add(1))})
	}
	if at, halted := s.halted(); halted {
		events = append(events, event{"paused in place of a stop", at})
	}
	at, released := s.released()
	if released {
		events = append(events, event{eventReleased, at})
	} else if lease.expired(now) {
		events = append(events, event{eventLeaseEnded, lease.Ends})
	}
	return slices.MaxFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
