package policy

import (
	"errors"
	"slices"
	"time"
)

// Review is the result of comparing a checkout with its baseline.
type Review struct {
	// Wider describes what the checkout now gives that it did not give before.
	Wider []string
	// ForBuilds is true if some of that is given to builds.
	ForBuilds bool

	store         Store
	now, baseline Checkout
}

// Review compares a checkout with its baseline.
func (s Store) Review(now Checkout) Review {
	baseline, found, err := s.baseline(now)
	review := Review{store: s, now: now, baseline: baseline}
	switch {
	case err != nil:
		review.Wider, review.ForBuilds = []string{"any setting may have changed, because " + err.Error()}, true
	case found:
		review.compareWith(baseline.Policy)
	default:
		// A sandbox may have created this harness.yaml, so it is compared with what that sandbox got.
		writers, _ := s.allWriters(nil)
		changed := changeTime(now.File)
		for _, w := range writers {
			if w.reaches(now) && (changed.IsZero() || changed.After(w.Since)) {
				review.compareWith(w.Policy)
			}
		}
		review.Wider = added(nil, review.Wider)
		review.baseline.ReadAt = changed
	}
	return review
}

func (r *Review) compareWith(old Policy) {
	r.Wider = append(r.Wider, r.now.Policy.WiderThan(old)...)
	r.ForBuilds = r.ForBuilds || len(added(old.Builds, r.now.Policy.Builds)) > 0
}

// CouldBeBySandbox reports whether a sandbox could have made the changes. onEngine is the sandboxes that the engine has
// now, which include those that other programs created. If a record cannot be read, the answer is yes, with an error.
func (r Review) CouldBeBySandbox(onEngine []Writer) (bool, error) {
	writers, err := r.store.allWriters(onEngine)
	return err != nil || slices.ContainsFunc(writers, func(w Writer) bool {
		return w.ranAfter(r.baseline.ReadAt) && (w.reaches(r.baseline) || w.reaches(r.now))
	}), err
}

// allWriters takes from the engine the time at which each recorded sandbox stopped.
func (s Store) allWriters(onEngine []Writer) ([]Writer, error) {
	stopped := map[string]time.Time{}
	for _, w := range onEngine {
		stopped[w.ID] = w.Until
	}
	recorded, err := s.writers().all()
	for i, w := range recorded {
		recorded[i].Until = stopped[w.ID]
	}
	// The past writers are read last, so that one which is moved there meanwhile is not missed.
	past, pastErr := s.pastWriters().all()
	return slices.Concat(recorded, past, onEngine), errors.Join(err, pastErr)
}
