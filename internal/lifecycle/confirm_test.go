package lifecycle

import (
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/fake"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/sandbox"
)

// slowPrune starts a prune of the sandbox "a" that takes the given time over one method, and returns once it is there.
func (w *world) slowPrune(method fake.Method, takes time.Duration) (wait func()) {
	apply := w.plan("a")
	w.Once(method, func() error { time.Sleep(takes); return nil })
	var pruning sync.WaitGroup
	pruning.Go(func() { apply() })
	time.Sleep(time.Second)
	return pruning.Wait
}

func (w *world) runningWithRemove(stopTimeout time.Duration) {
	w.running("a")
	w.Change("a", func(s *backend.Sandbox) { s.AutoRemove, s.StopTimeout = true, stopTimeout })
}

func TestAKeepOutwaitsALongStop(t *testing.T) {
	inWorld(t, func(w *world) {
		w.runningWithRemove(5 * time.Minute)
		defer w.slowPrune(fake.Stop, 5*time.Minute)()
		assert.Check(w, is.ErrorIs(w.mark(Keep(KeepTerms{}), "a"), sandbox.ErrGone))
	})
}

func TestAKeepOutwaitsTheStopOfAPruneThatHasEnded(t *testing.T) {
	for _, engineGoesOn := range []bool{true, false} {
		inWorld(t, func(w *world) {
			w.runningWithRemove(time.Minute)
			w.Once(fake.Stop, func() error { return errEngine })
			assert.Check(w, is.ErrorIs(w.plan("a")().Err, errEngine))
			if engineGoesOn {
				time.AfterFunc(time.Minute, func() { w.Exit("a", 137) })
			}
			err := w.mark(Keep(KeepTerms{}), "a")
			time.Sleep(time.Hour)
			assert.Check(w, is.Equal(err == nil, slices.Contains(w.Contents(), "a")), err)
			assert.Check(w, is.Equal(err == nil, !engineGoesOn))
		})
	}
}

func TestAKeepDoesNotTrustARenewalThatIsStillWaiting(t *testing.T) {
	for _, owned := range []bool{false, true} {
		inWorld(t, func(w *world) {
			c := w.creation("a", "true")
			if owned {
				c.Labels[sandbox.LabelOwner], _ = owner.Token(os.Getpid())
			}
			w.start(c)
			assert.NilError(w, w.mark(Release(), "a"))
			defer w.slowPrune(fake.Remove, 20*time.Second)()

			var renewing sync.WaitGroup
			defer renewing.Wait()
			renewing.Go(func() { assert.Check(w, is.ErrorIs(w.mark(Renew(new(time.Hour)), "a"), sandbox.ErrGone)) })
			time.Sleep(time.Second)
			assert.Check(w, is.ErrorIs(w.mark(Keep(KeepTerms{}), "a"), sandbox.ErrGone))
		})
	}
}

func TestAKeepNoticesAReleaseThatCameJustBeforeItsMark(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.creation("a", "true")
		c.Labels[sandbox.LabelTTL] = "1h"
		w.start(c)
		survey := w.survey("a")
		assert.NilError(w, w.mark(Release(), "a"))
		defer w.slowPrune(fake.Remove, 20*time.Second)()
		assert.Check(w, is.ErrorIs(Keep(KeepTerms{}).Apply(w.Context(), w.Backend, "shop", survey)[0], sandbox.ErrGone))
	})
}

func TestAKeepWaitsForTheEndOfARun(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.creation("a", "true")
		c.Labels[sandbox.LabelOwner], _ = owner.Token(os.Getpid())
		w.start(c)
		w.Once(fake.Remove, func() error { time.Sleep(5 * time.Second); return nil })
		var finishing sync.WaitGroup
		defer finishing.Wait()
		s := w.get("a")
		finishing.Go(func() { w.checkOutcome(w.remover().Finish(w.Context(), s, nil), Remove, "its command ended") })
		time.Sleep(time.Second)
		assert.Check(w, is.ErrorIs(w.mark(Keep(KeepTerms{}), "a"), sandbox.ErrGone))
	})
}

func TestAPruneWhoseClaimHasExpiredDoesNothing(t *testing.T) {
	for _, minAge := range []time.Duration{0, time.Minute} {
		inWorld(t, func(w *world) {
			w.rules.MinAge = minAge
			w.exited("stopped")
			w.running("running")
			time.Sleep(time.Hour)
			for _, name := range []string{"stopped", "running"} {
				w.Once(fake.Inspect, func() error {
					w.Break(fake.WriteMark, errEngine)
					time.Sleep(2 * pruneClaimPeriod)
					w.Before(fake.WriteMark, nil)
					time.Sleep(pruneClaimPeriod)
					return nil
				})
				assert.Check(w, is.ErrorIs(w.plan(name)().Err, errClaimLapsed))
			}
			w.contains("running", "stopped")
			assert.Check(w, w.get("running").Running())
		})
	}
}

func TestASandboxThatIsStartedAgainAfterItsStopIsNotRemoved(t *testing.T) {
	inWorld(t, func(w *world) {
		w.running("a")
		w.Change("a", func(s *backend.Sandbox) { s.Restarted = true })
		id := w.get("a").ID
		w.Once(fake.Stop, func() error {
			w.Once(fake.Inspect, func() error { return w.Start(w.Context(), id) })
			return nil
		})
		outcomes, _ := w.remover().Remove(w.Context(), w.survey("a").Sandboxes, false)
		w.checkOutcome(outcomes[0], Stop, "it was started again")
	})
}
