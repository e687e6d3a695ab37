package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Plan is the files that a clean would remove.
type Plan struct {
	scan     *Scan
	rules    Rules
	outcomes map[Category]*Outcome
	doomed   []doomed
	// emptied are directories that go if nothing is left in them.
	emptied []*file
}

type doomed struct {
	*file

	category Category
}

// PlanClean checks that the sandbox may be cleaned, scans it, and decides which files in the categories to remove.
// Files that changed less than minAge ago are kept.
func (sc *Scanner) PlanClean(
	ctx context.Context, host engine.Host, categories []Category, minAge time.Duration,
) (*Plan, error) {
	if err := sc.Sandbox.CheckBelongsTo(sc.project); err != nil {
		return nil, fmt.Errorf("%s: %w", sc.Sandbox.Name, err)
	}
	if !sc.Sandbox.Running() {
		return nil, fmt.Errorf("%s is not running, so nothing can be removed inside it. "+
			"To free all of it: docker harness sandboxes rm %[1]s", sc.Sandbox.Name)
	}
	scan, err := sc.Scan(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := sc.Plan(ctx, scan, NewRules(categories, minAge, host.Now()))
	if err != nil {
		return nil, fmt.Errorf("nothing was removed: %w", err)
	}
	return plan, nil
}

// Plan decides on a scan's files. It fails where it cannot tell what is in use.
func (sc *Scanner) Plan(ctx context.Context, scan *Scan, rules Rules) (*Plan, error) {
	return sc.plan(ctx, scan, rules, nil)
}

func (sc *Scanner) plan(ctx context.Context, scan *Scan, rules Rules, only map[string]bool) (*Plan, error) {
	switch {
	case !scan.Live:
		return nil, errors.New("files can be removed only in a running sandbox that has sh, find, xargs and stat")
	case scan.TimedOut:
		return nil, errors.New("the scan reached its time limit, so a repository or a new file may have been missed: raise --timeout")
	}
	overrides := func(capability string) bool {
		name := strings.TrimPrefix(strings.ToUpper(capability), "CAP_")
		return name == "ALL" || name == "DAC_OVERRIDE"
	}
	settings := sc.Sandbox.Details.HostConfig
	h := hazards{only: only, weak: slices.ContainsFunc(settings.CapDrop, overrides) && !slices.ContainsFunc(settings.CapAdd, overrides)}
	var err error
	if h.open, err = openInodes(ctx, sc.API, sc.Sandbox.ID); err != nil {
		return nil, fmt.Errorf("what it holds open cannot be read: %w", err)
	}
	if h.shared, err = sharedVolumes(ctx, sc.API, sc.Sandbox.ID); err != nil {
		return nil, err
	}
	return decide(scan, rules, h), nil
}

func decide(scan *Scan, rules Rules, h hazards) *Plan {
	p := &Plan{scan: scan, rules: rules, outcomes: map[Category]*Outcome{}}
	for _, category := range rules.Categories {
		if category.Cleanability() != None {
			p.outcomes[category] = &Outcome{Category: category, KeptBecause: map[string]int{}}
		}
	}
	stores := p.judgeStores(h)
	for f, spot := range scan.tree.all {
		outcome := p.outcomes[spot.category]
		if outcome == nil {
			continue
		}
		reason := p.keeps(f, h)
		if spot.category == PackageStores {
			reason = stores[spot.place]
		}
		switch {
		case f.kind != directory && reason == "":
			p.doomed = append(p.doomed, doomed{f, spot.category})
		case f.kind != directory:
			outcome.Kept++
			outcome.KeptBecause[reason]++
		case reason == "" && f.path() != spot.place:
			p.emptied = append(p.emptied, f)
		}
	}
	return p
}

// Empty reports whether applying the plan would do nothing.
func (p *Plan) Empty() bool { return len(p.doomed) == 0 }
