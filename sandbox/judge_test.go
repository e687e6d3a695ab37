package sandbox

import (
	"errors"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

var now = time.Date(2026, 1, 10, 0, 0, 0, 0, time.UTC)

func ago(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }

// orphan has been running for three hours, and its owner is dead.
func orphan() Sandbox {
	return Sandbox{
		Name: "coder-1", Labels: map[string]string{LabelProject: "shop"},
		State: StateRunning, Created: ago(240), Started: ago(180), StopTimeout: 10 * time.Second,
		Owner: Owner{State: OwnerDead, Reason: "owner is gone"},
	}
}

func exit(s *Sandbox, code, minutesAgo int) {
	s.State, s.ExitCode, s.Finished = StateExited, code, ago(minutesAgo)
}

func TestReasons(t *testing.T) {
	unreadableLease := Lease{TTL: "soon", Err: errors.New("not a duration")}
	for want, change := range map[Judgement]func(*Sandbox, *Rules){
		{Other, "belongs to project blog"}: func(s *Sandbox, _ *Rules) { s.Labels[LabelProject] = "blog" },
		{Other, "OpenShell manages it; to delete it: openshell sandbox delete 'a b'"}: func(s *Sandbox, _ *Rules) {
			s.Manager, s.Name = OpenShell, "a b"
		},
		{Other, "OpenSandbox manages it; to delete it: DELETE /v1/sandboxes/coder-1 on its server"}: func(s *Sandbox, _ *Rules) {
			s.Manager = OpenSandbox
		},

		{InUse, "a shell is open in a copy of it"}: func(s *Sandbox, _ *Rules) { s.ShellOpen, s.Released = true, ago(1) },
		{InUse, "its owner is alive"}:              func(s *Sandbox, _ *Rules) { s.Owner = Owner{State: OwnerAlive} },
		{InUse, "run is about to start it"}:        func(s *Sandbox, _ *Rules) { s.State, s.Starting = StateCreated, true },
		{InUse, "2 execs running in it"}:           func(s *Sandbox, _ *Rules) { s.Execs = 2 },
		{InUse, "lease lasts for 20m more"}: func(s *Sandbox, _ *Rules) {
			s.Released, s.Renewed, s.Lease = ago(20), ago(10), Lease{TTL: "30m", Ends: ago(-20)}
		},
		{InUse, "running; owner is elsewhere"}: func(s *Sandbox, _ *Rules) {
			s.Owner = Owner{State: OwnerUnknown, Reason: "owner is elsewhere"}
		},
		{InUse, "running; its lease cannot be read: not a duration"}: func(s *Sandbox, _ *Rules) {
			s.Owner, s.Lease = Owner{}, unreadableLease
		},
		// A start after the release undoes it.
		{InUse, "running, with no owner or lease to say that it is done"}: func(s *Sandbox, _ *Rules) {
			s.Owner, s.Released = Owner{}, ago(200)
		},

		{InUse, "running; someone started it 3h ago, and nothing says that they are done"}: func(s *Sandbox, _ *Rules) {
			s.Finished = ago(200)
		},
		{InUse, "paused; someone started it 3h ago, and nothing says that they are done"}: func(s *Sandbox, _ *Rules) {
			s.State, s.Created, s.Owner, s.Lease = StatePaused, ago(600), Owner{}, Lease{TTL: "1h", Ends: ago(540)}
		},
		{InUse, "1 exec running in it"}: func(s *Sandbox, r *Rules) { s.Execs, s.Quiet, r.Idle = 1, true, new(time.Hour) },

		{Other, "belongs to another project called shop, at /src/other"}: func(_ *Sandbox, r *Rules) { r.NameTakenBy = "/src/other" },
		{Kept, "cannot be judged: a later release's rules"}:              func(_ *Sandbox, r *Rules) { r.Unreadable = errors.New("a later release's rules") },
		{Kept, `owner is elsewhere, so it may be alive; kept for 7d, of which 6d is left, or until "sandboxes release"`}: func(s *Sandbox, r *Rules) {
			s.Owner, r.IgnoreKept = Owner{State: OwnerUnknown, Reason: "owner is elsewhere"}, true
			exit(s, 0, 120)
		},
		{LeftOver, "owner is elsewhere; exited (0) 7d ago"}: func(s *Sandbox, _ *Rules) {
			s.Owner, s.Created, s.Started = Owner{State: OwnerUnknown, Reason: "owner is elsewhere"}, ago(20000), ago(20000)
			exit(s, 0, 7*24*60)
		},
		{Kept, "failed, because it was ended from outside, 2h ago; keep-failed is 24h"}: func(s *Sandbox, _ *Rules) {
			s.CutShort = ago(119)
			exit(s, 0, 120)
		},
		{Recent, "owner is gone; wrote output 2m ago, which is less than min-age (1h)"}: func(s *Sandbox, _ *Rules) { s.LastOutput = ago(2) },
		{Kept, "cannot be judged: no answer"}:                                           func(s *Sandbox, _ *Rules) { s.Unreadable = errors.New("no answer") },
		{Kept, "has a mark that this release cannot read"}:                              func(s *Sandbox, r *Rules) { s.UnknownMark, r.IgnoreKept = true, true },
		{Kept, "its lease cannot be read: not a duration"}:                              func(s *Sandbox, _ *Rules) { s.Lease = unreadableLease },
		{Kept, imageGoneReason}:                                                         func(s *Sandbox, _ *Rules) { s.ImageGone = true },
		{Kept, "role architect is protected"}:                                           func(s *Sandbox, _ *Rules) { s.Labels[LabelRole] = "architect" },
		{Kept, "marked to keep for 1h more: bisecting"}: func(s *Sandbox, _ *Rules) {
			s.Keep = &Keep{Reason: "bisecting", Until: ago(-60)}
		},
		{Kept, "marked to keep"}: func(s *Sandbox, _ *Rules) { s.Keep = &Keep{IfFailed: true}; exit(s, 1, 100) },
		{Kept, "failed with exit code 2, 2h ago; keep-failed is 24h"}: func(s *Sandbox, _ *Rules) { exit(s, 2, 120) },
		// The stop was asked for too long before the exit to be its cause.
		{Kept, "failed with exit code 1, 1h ago; keep-failed is 24h"}: func(s *Sandbox, _ *Rules) {
			s.StopRequested = ago(170)
			exit(s, 1, 90)
		},

		{Recent, "owner is gone; exited (0) 5m ago, which is less than min-age (1h)"}: func(s *Sandbox, _ *Rules) { exit(s, 0, 5) },
		{Recent, "released 10m ago, which is less than min-age (1h)"}: func(s *Sandbox, _ *Rules) {
			s.Owner.State, s.Renewed, s.Released, s.Lease = OwnerAlive, ago(20), ago(10), Lease{TTL: "9h", Ends: ago(-520)}
		},
		{Recent, "owner is gone; paused in place of a stop 5m ago, which is less than min-age (1h)"}: func(s *Sandbox, _ *Rules) {
			s.State, s.AutoRemove, s.StopRequested = StatePaused, true, ago(5)
		},

		{LeftOver, "owner is gone; started 3h ago"}: func(s *Sandbox, _ *Rules) { s.Keep = &Keep{Until: ago(1)} },
		{LeftOver, "owner is gone; stopped 2h ago"}: func(s *Sandbox, _ *Rules) {
			s.StopRequested, s.Keep = ago(121), &Keep{IfFailed: true}
			exit(s, 137, 120)
		},
		// A restart policy's start does not make a sandbox young again.
		{LeftOver, "owner is gone; created 4h ago"}: func(s *Sandbox, _ *Rules) {
			s.Restarted, s.Started, s.Finished, s.LastOutput = true, ago(1), ago(2), ago(1)
		},
		{LeftOver, "lease ended 2h ago"}:          func(s *Sandbox, _ *Rules) { s.Owner, s.Lease = Owner{}, Lease{TTL: "2h", Ends: ago(120)} },
		{LeftOver, "lease ended; started 3h ago"}: func(s *Sandbox, _ *Rules) { s.Owner, s.Lease = Owner{}, Lease{TTL: "0", Ends: ago(240)} },
		{LeftOver, "released; exited (0) 1h ago"}: func(s *Sandbox, _ *Rules) { s.Released = ago(100); exit(s, 0, 90) },
		{LeftOver, "owner is gone; was kept (marked to keep); started 3h ago"}: func(s *Sandbox, r *Rules) {
			s.Keep, r.IgnoreKept = &Keep{}, true
		},
		{LeftOver, "idle: no log line for 2h, and no CPU use; started 3h ago"}: func(s *Sandbox, r *Rules) {
			s.Owner, s.Quiet, r.Idle = Owner{}, true, new(2*time.Hour)
		},
	} {
		s, rules := orphan(), Rules{Project: "shop", Protect: []string{"architect"}, MinAge: time.Hour, KeepFailed: 24 * time.Hour}
		change(&s, &rules)
		assert.Check(t, is.Equal(Judge(s, rules, now), want))
	}
}

func TestZeroValuesAreNeverLeftOver(t *testing.T) {
	assert.Check(t, is.Equal(Judge(Sandbox{}, Rules{}, now).Verdict, Other))
	assert.Check(t, is.Equal(Judge(orphan(), Rules{}, now).Verdict, Other))
	assert.Check(t, Verdict("").Needed())
	for _, verdict := range Verdicts() {
		assert.Check(t, is.Equal(verdict.Needed(), verdict != Recent && verdict != LeftOver))
	}
}

func TestErrorsCanBeMatched(t *testing.T) {
	s := orphan()
	assert.Check(t, s.CheckBelongsTo("shop"))

	s.Labels[LabelWorkdir] = "/src/shop"
	assert.Check(t, is.ErrorIs(s.CheckBelongsTo("blog"), ErrNotOurs))
	assert.Check(t, is.ErrorContains(s.CheckBelongsTo("blog"), "belongs to project shop: act on it from /src/shop"))

	s.Manager = OpenShell
	assert.Check(t, is.ErrorIs(s.CheckBelongsTo("shop"), ErrNotOurs))
	assert.Check(t, is.ErrorContains(s.CheckBelongsTo("shop"), "openshell sandbox delete coder-1"))

	assert.Check(t, is.ErrorIs(NotFoundError{"db"}, ErrNotFound))
	assert.Check(t, is.ErrorContains(NotFoundError{"db"}, `no such sandbox: "db"`))
}

func TestOnlyAStoppedSandboxHasAnExitCode(t *testing.T) {
	s := orphan()
	s.Finished = ago(200)
	assert.Check(t, !s.Exited(), "it runs again")
	exit(&s, 0, 1)
	assert.Check(t, s.Exited())
	assert.Check(t, !Sandbox{State: StateCreated}.Exited())
	assert.Check(t, Sandbox{State: StateCreated, ExitCode: 127}.Exited(), "its command could not be started")
}
