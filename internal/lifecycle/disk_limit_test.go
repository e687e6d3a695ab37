package lifecycle

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/sandbox"
)

const mib = 1 << 20

// limited starts the sandbox "a" with a disk limit of 100MiB. It has no lease, so it is in use while it runs.
func (w *world) limited() {
	c := w.creation("a", "sleep", "31536000")
	c.Limits.DiskBytes, c.Labels[sandbox.LabelTTL] = 100*mib, ""
	w.start(c)
}

func (w *world) growTo(bytes int64) (reason string, _ error) {
	w.SetSize("a", bytes)
	return w.remover().StopIfOverDiskLimit(w.Context(), w.get("a"))
}

func (w *world) checkGrowth(bytes int64, want sandbox.State) {
	w.Helper()
	_, err := w.growTo(bytes)
	assert.Check(w, err)
	assert.Check(w, is.Equal(w.get("a").State, want))
}

func (w *world) checkKept(reason string) {
	w.Helper()
	judgement := sandbox.Judge(w.get("a").Sandbox, w.rules, time.Now().Add(1000*time.Hour))
	assert.Check(w, is.Equal(judgement.Verdict, sandbox.Kept))
	assert.Check(w, is.Contains(judgement.Reason, reason))
}

func TestASandboxOverItsDiskLimitIsStoppedAndKept(t *testing.T) {
	inWorld(t, func(w *world) {
		w.limited()
		w.checkGrowth(100*mib, sandbox.StateRunning)
		w.Once(fake.Stop, func() error {
			assert.Check(w, w.get("a").Keep != nil, "it is kept before it stops")
			w.SetSize("a", 150*mib)
			return nil
		})
		w.checkGrowth(101*mib, sandbox.StateExited)
		const reason = "it used 150MiB, which is over its disk limit of 100MiB"
		w.checkKept(reason)
		assert.Check(w, w.get("a").OverDiskLimit)
		w.checkOutcome(w.remover().Finish(w.Context(), w.get("a"), nil), Leave, reason)
		w.contains("a", "mark keep", "mark stop")
	})
}

func TestASandboxThatIsStartedAgainHasRoomToBeCleaned(t *testing.T) {
	inWorld(t, func(w *world) {
		w.limited()
		w.checkGrowth(150*mib, sandbox.StateExited)
		assert.NilError(w, w.Start(w.Context(), w.get("a").ID))
		assert.Check(w, !w.get("a").OverDiskLimit)
		w.checkGrowth(160*mib, sandbox.StateRunning)
		w.checkGrowth(161*mib, sandbox.StateExited)
		w.contains("a", "mark keep", "mark stop")

		assert.NilError(w, w.Start(w.Context(), w.get("a").ID))
		assert.NilError(w, w.mark(Unkeep(), "a"))
		w.checkGrowth(101*mib, sandbox.StateExited)
	})
}

func TestAnAutoRemoveSandboxOverItsDiskLimitIsOnlyPaused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.limited()
		w.Change("a", func(s *backend.Sandbox) { s.AutoRemove = true })
		w.checkGrowth(200*mib, sandbox.StatePaused)
		w.checkKept("over its disk limit")
	})
}

func TestASandboxThatCannotBeMarkedIsOnlyPaused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.limited()
		w.Break(fake.WriteMark, marks.ErrDiskFull)
		_, err := w.growTo(200 * mib)
		assert.Check(w, is.ErrorContains(err, "over its disk limit of 100MiB. It is only paused"))
		w.checkOutcome(w.remover().Finish(w.Context(), w.get("a"), nil), Leave, "still running")
		assert.Check(w, is.Equal(w.get("a").State, sandbox.StatePaused))
	})
}

func TestASandboxThatCannotBeMeasuredRunsOn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.limited()
		w.Break(fake.MeasureDisk, errEngine)
		_, err := w.growTo(200 * mib)
		assert.Check(w, is.ErrorIs(err, errEngine))
		assert.Check(w, is.Equal(w.get("a").State, sandbox.StateRunning))
	})
}

func TestADiskLimitDoesNotLetARuntimeDropWork(t *testing.T) {
	for rule, want := range map[sandbox.UnsavedRule]struct {
		state sandbox.State
		saved int
	}{
		sandbox.SaveUnsaved:    {sandbox.StateExited, 1},
		sandbox.KeepUnsaved:    {sandbox.StatePaused, 0},
		sandbox.DiscardUnsaved: {sandbox.StateExited, 0},
	} {
		inWorld(t, func(w *world) {
			w.rules.Unsaved = rule
			w.limited()
			w.Change("a", func(s *backend.Sandbox) { s.IsolatedBy = "runsc" })
			w.giveWork("a")
			_, err := w.growTo(200 * mib)
			assert.Check(w, is.Equal(err != nil, want.state == sandbox.StatePaused), "%s: %v", rule, err)
			assert.Check(w, is.Equal(w.get("a").State, want.state), rule)
			assert.Check(w, is.Equal(w.savedFiles(), want.saved), rule)
		})
	}
}
