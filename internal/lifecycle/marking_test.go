package lifecycle

import (
	"errors"
	"os"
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

func TestKeepWaitsForEarlierPrunes(t *testing.T) {
	const keepAt = 5*time.Minute + 15*time.Second
	for name, c := range map[string]struct {
		project      string
		begins, ends time.Duration
		waits        time.Duration
	}{
		"over":              {"shop", 0, time.Minute, 0},
		"another project's": {"other", 0, time.Hour, 0},
		"later":             {"shop", keepAt + time.Millisecond, time.Hour, 0},
		"renewed meanwhile": {"shop", 0, keepAt + 12*time.Second, 12 * time.Second},
		"endless":           {"shop", 0, time.Hour, maxPruneWait + 10*time.Second},
	} {
		inWorld(t, func(w *world) {
			w.exited("a")
			var pruning sync.WaitGroup
			pruning.Go(func() {
				time.Sleep(c.begins)
				claim, err := claimPrune(w.Context(), w.Backend, c.project, onlyUnused)
				assert.Check(w, err)
				time.Sleep(c.ends - c.begins)
				assert.Check(w, claim.end(w.Context()))
			})

			time.Sleep(keepAt)
			began := time.Now()
			err := w.mark(Keep(KeepTerms{}), "a")
			assert.Check(w, is.Equal(err != nil, name == "endless"), "a keep whose wait runs out must not succeed: %v", err)
			waited := time.Since(began)
			assert.Check(w, waited >= c.waits && waited <= c.waits+time.Second, "a prune that is %s: waited %s", name, waited)
			pruning.Wait()
			w.contains("a", "mark keep")
		})
	}
}

// Every request takes a second here, so each start time puts the keep's steps between other steps of the prune.
func TestAKeepThatSucceedsIsNeverRemoved(t *testing.T) {
	results := map[bool]int{}
	for keepAt := time.Duration(0); keepAt < 20*time.Second; keepAt += 250 * time.Millisecond {
		for _, marking := range []Marking{Keep(KeepTerms{}), Renew(new(time.Hour))} {
			inWorld(t, func(w *world) {
				w.running("a")
				survey, apply := w.survey("a"), w.plan("a")
				for _, method := range []fake.Method{fake.Inspect, fake.ListMarks, fake.WriteMark, fake.RemoveMarks, fake.Stop, fake.Remove} {
					w.Before(method, func() error { time.Sleep(time.Second); return nil })
				}
				var pruning sync.WaitGroup
				pruning.Go(func() { time.Sleep(3 * time.Second); apply() })
				time.Sleep(keepAt)
				err := marking.Apply(w.Context(), w.Backend, "shop", survey)[0]
				pruning.Wait()

				results[err == nil]++
				if err == nil {
					assert.Check(w, is.Contains(w.Contents(), "a"), "marked at %s", keepAt)
					return
				}
				assert.Check(w, is.ErrorIs(err, sandbox.ErrGone))
				w.contains()
			})
		}
	}
	assert.Check(t, results[true] > 10 && results[false] > 10, "both sides must win some races: %v", results)
}

func TestARegularRenewalNeverWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.running("a")
		assert.NilError(w, w.mark(Renew(new(time.Hour)), "a"))
		claim, err := claimPrune(w.Context(), w.Backend, "shop", onlyUnused)
		assert.NilError(w, err)
		time.Sleep(10 * time.Minute)

		began := time.Now()
		assert.NilError(w, w.mark(Renew(nil), "a"))
		assert.Check(w, is.Equal(time.Since(began), time.Duration(0)))
		assert.Check(w, is.Equal(time.Until(w.get("a").Lease.Ends).Round(time.Second), time.Hour))

		assert.NilError(w, w.mark(Release(), "a"))
		assert.Check(w, is.ErrorContains(w.mark(Renew(nil), "a"), "may still take it"), "a released sandbox is not safe")
		assert.NilError(w, claim.end(w.Context()))
		w.contains("a", "mark renew")
	})
}

func TestMarksReplaceAndUndoEachOther(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.creation("a", "sleep", "600")
		c.Labels[sandbox.LabelTTL] = ""
		c.Labels[sandbox.LabelOwner], _ = owner.Token(os.Getpid())
		w.start(c)
		assert.Check(w, is.ErrorContains(w.mark(Renew(nil), "a"), "it has no lease"))

		assert.NilError(w, errors.Join(w.mark(Keep(KeepTerms{Reason: "one"}), "a"), w.mark(Keep(KeepTerms{Reason: "two"}), "a")))
		assert.Check(w, is.Equal(w.get("a").Keep.Reason, "two"))
		w.contains("a", "mark keep")
		assert.NilError(w, w.mark(Unkeep(), "a"))
		assert.Check(w, is.Nil(w.get("a").Keep))

		assert.NilError(w, w.mark(Release(), "a"))
		assert.Check(w, w.get("a").IsReleased())
		assert.NilError(w, w.mark(Renew(nil), "a"))
		assert.Check(w, !w.get("a").IsReleased())

		assert.NilError(w, Disown(w.Context(), w.Backend, w.get("a")))
		assert.Check(w, is.Equal(w.get("a").Owner.State, sandbox.OwnerNone))
		assert.Check(w, is.ErrorIs(Keep(KeepTerms{}).Apply(w.Context(), w.Backend, "blog", w.survey("a"))[0], sandbox.ErrNotOurs))
	})
}

func TestAKeepThatCannotBeConfirmedFails(t *testing.T) {
	for want, arrange := range map[string]func(w *world){
		"the mark cannot be read back": func(w *world) { w.Break(fake.ListMarks, errEngine) },
		"a prune that is under way may still take it": func(w *world) {
			w.Once(fake.ListMarks, func() error { w.Break(fake.ListMarks, errEngine); return nil })
		},
		"whether it is still there is not known": func(w *world) { w.Break(fake.Inspect, errEngine) },
		"it is already gone":                     func(w *world) { w.Change("a", func(s *backend.Sandbox) { s.State = sandbox.StateRemoving }) },
	} {
		inWorld(t, func(w *world) {
			w.exited("a")
			survey := w.survey("a")
			arrange(w)
			assert.Check(w, is.ErrorContains(Keep(KeepTerms{}).Apply(w.Context(), w.Backend, "shop", survey)[0], want))
		})
	}
}
