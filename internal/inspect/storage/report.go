package storage

import (
	"context"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Report says what fills a sandbox, and how much of it can be cleaned.
type Report struct {
	// Usages has an entry for every category.
	Usages []Usage
	Scan   *Scan
	// CannotClean says why nothing can be cleaned now. It is nil if cleaning is possible.
	CannotClean error
}

// Report scans the sandbox. Files that changed less than minAge ago do not count as cleanable.
func (sc *Scanner) Report(ctx context.Context, host engine.Host, minAge time.Duration) (Report, error) {
	scan, err := sc.Scan(ctx)
	if err != nil {
		return Report{}, err
	}
	var cleanable []Outcome
	plan, cannotClean := sc.Plan(ctx, scan, NewRules(Categories(), minAge, host.Now()))
	if cannotClean == nil {
		cleanable = plan.Outcomes()
	}
	usages := scan.usages(cleanable)
	for i, u := range usages {
		if *u.CleanableBytes > 0 {
			usages[i].Command = "docker harness clean " + sc.Sandbox.Name + " " + string(u.Category)
		}
	}
	return Report{Usages: usages, Scan: scan, CannotClean: cannotClean}, nil
}
