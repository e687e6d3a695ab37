package sandbox

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/seeded"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
)

var now = time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)

func ago(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }

func mark(kind marks.Kind, minutesAgo int, fields map[marks.Field]string) marks.Mark {
	return marks.Mark{Kind: kind, Created: ago(minutesAgo), Fields: fields}
}

func TestReasons(t *testing.T) {
	policy := Policy{Project: "p", MinAge: time.Hour, KeepFailed: 24 * time.Hour}
	exit := func(s *Sandbox, code, minutesAgo int) {
		s.State, s.ExitCode, s.Finished = container.StateExited, code, ago(minutesAgo)
	}
	for want, change := range map[Judgement]func(*Sandbox){
		{LeftOver, "owner (pid 4121) is gone; started 3h ago"}:                      func(*Sandbox) {},
		{Recent, "owner (pid 4121) is gone; exited (0) 5m ago, under min-age (1h)"}: func(s *Sandbox) { exit(s, 0, 5) },
		{Kept, "failed with exit code 2 2h ago; keep-failed is 24h"}:                func(s *Sandbox) { exit(s, 2, 120) },
		{LeftOver, "owner (pid 4121) is gone; stopped 2h ago"}: func(s *Sandbox) {
			exit(s, 137, 120)
			s.Marks = marks.Set{mark(marks.Stop, 121, nil)}
		},
		{Kept, "failed with exit code 1 1h ago; keep-failed is 24h"}: func(s *Sandbox) {
			exit(s, 1, 90)
			s.Marks = marks.Set{mark(marks.Stop, 170, nil)}
		},
		{LeftOver, "owner (pid 4121) is gone; created 4h ago"}: func(s *Sandbox) { s.Restarted, s.Started, s.Finished = true, ago(1), ago(2) },
		{InUse, "lease holds for 20m more"}: func(s *Sandbox) {
			s.Labels[labelTTL], s.Marks = "30m", marks.Set{mark(marks.Release, 20, nil), mark(marks.Renew, 10, nil)}
		},
		{Recent, "released 10m ago, under min-age (1h)"}: func(s *Sandbox) {
			s.Owner.State, s.Marks = owner.Alive, marks.Set{mark(marks.Renew, 20, map[marks.Field]string{marks.TTL: "9h"}), mark(marks.Release, 10, nil)}
		},
		{InUse, "running, with no owner or lease to say that it is done"}: func(s *Sandbox) {
			s.Owner, s.Marks = owner.Status{}, marks.Set{mark(marks.Release, 200, nil)}
		},
		{Kept, "marked to keep for 1h more: bisecting"}: func(s *Sandbox) {
			s.Marks = marks.Set{mark(marks.Keep, 60, map[marks.Field]string{marks.For: "2h", marks.Reason: "bisecting"})}
		},
		{Kept, "has a mark that this release cannot read"}: func(s *Sandbox) { s.Marks = marks.Set{{Foreign: true}} },
	} {
		s := Sandbox{
			Labels: map[string]string{LabelProject: "p"}, State: container.StateRunning, Created: ago(240), Started: ago(180),
			Owner: owner.Status{State: owner.Dead, Reason: "owner (pid 4121) is gone"}, StopTimeout: 10 * time.Second,
		}
		change(&s)
		assert.Check(t, is.Equal(Judge(s, policy, now), want))
	}
}

func oneOf[T any](t *rapid.T, name string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, name)
}

func anySandbox(t *rapid.T) Sandbox {
	minutes := func(name string) int { return oneOf(t, name, 0, 5, 59, 61, 600, 3000) }
	s := Sandbox{
		Labels: map[string]string{
			LabelProject: oneOf(t, "project", "p", "p", "p", "q"),
			LabelRole:    oneOf(t, "role", "", "coder", "architect"),
			labelTTL:     oneOf(t, "ttl", "", "", "0", "1h", "7d", "soon"),
		},
		Runtime:    oneOf(t, "runtime", "", "", "", "", OpenShell),
		State:      oneOf(t, "state", container.StateCreated, container.StateRunning, container.StatePaused, container.StateRestarting, container.StateExited, container.StateDead),
		Created:    ago(minutes("created")),
		Started:    ago(minutes("started")),
		Finished:   ago(minutes("finished")),
		ExitCode:   oneOf(t, "code", 0, 1),
		Restarted:  rapid.Bool().Draw(t, "restarted"),
		Owner:      owner.Status{State: oneOf(t, "owner", owner.None, owner.Alive, owner.Dead, owner.Unknown), Reason: "owner"},
		Execs:      oneOf(t, "execs", 0, 0, 0, 1),
		Unreadable: oneOf(t, "unreadable", nil, nil, nil, nil, errors.New("fault")),
	}
	for _, kind := range []marks.Kind{marks.Keep, marks.Renew, marks.Release, marks.Stop} {
		if oneOf(t, string(kind), false, false, true) {
			s.Marks = append(s.Marks, mark(kind, minutes("marked"), nil))
		}
	}
	return s
}

func anyPolicy(t *rapid.T) Policy {
	return Policy{
		Project: "p", Protect: []string{"architect"}, IgnoreKept: rapid.Bool().Draw(t, "ignore kept"),
		MinAge: oneOf(t, "min-age", 0, time.Hour), KeepFailed: oneOf(t, "keep-failed", 0, 24*time.Hour),
	}
}

func TestNothingNeededIsLeftOver(t *testing.T) {
	leftOvers := 0
	seeded.Check(t, func(t *rapid.T) {
		s, p := anySandbox(t), anyPolicy(t)
		judgement := Judge(s, p, now)
		assert.Assert(t, judgement.Reason != "")
		if judgement.Verdict != LeftOver {
			return
		}
		leftOvers++
		has := func(kind marks.Kind) bool { return len(s.Marks.Of(kind)) > 0 }
		assert.Assert(t, s.Project() == "p" && s.Runtime == "" && s.Unreadable == nil)
		if !has(marks.Release) {
			assert.Assert(t, s.Owner.State != owner.Alive && s.Execs == 0)
			assert.Assert(t, s.Labels[labelTTL] != "7d" && s.Labels[labelTTL] != "soon")
			assert.Assert(t, !s.Running() || s.Owner.State == owner.Dead || s.Labels[labelTTL] != "")
		}
		if !p.IgnoreKept {
			assert.Assert(t, !has(marks.Keep) && s.Role() != "architect")
			assert.Assert(t, s.Running() || s.ExitCode == 0 || has(marks.Stop) || now.Sub(s.Finished) >= p.KeepFailed)
		}
		assert.Assert(t, now.Sub(s.Created) >= p.MinAge)
		assert.Assert(t, s.Running() || now.Sub(s.Finished) >= p.MinAge)
		assert.Assert(t, s.Restarted || now.Sub(s.Started) >= p.MinAge)
	})
	assert.Assert(t, leftOvers > 100, "only %d cases were left over", leftOvers)
}

func TestCautionNeverLosesASandbox(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s, p := anySandbox(t), anyPolicy(t)
		before := Judge(s, p, now).Verdict
		switch oneOf(t, "caution", "min-age", "keep-failed", "keep", "clock lags", "fault") {
		case "min-age":
			p.MinAge += time.Hour
		case "keep-failed":
			p.KeepFailed += time.Hour
		case "keep":
			s.Marks = append(slices.Clone(s.Marks), mark(marks.Keep, 0, nil))
		case "clock lags":
			assert.Assert(t, before == LeftOver || Judge(s, p, now.Add(-time.Minute)).Verdict != LeftOver)
		case "fault":
			s.Unreadable = errors.New("fault")
		}
		assert.Assert(t, before == LeftOver || Judge(s, p, now).Verdict != LeftOver)
	})
}
