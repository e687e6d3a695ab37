package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Plan is the files that Clean would remove.
type Plan struct {
	rules Rules
	// kept counts the files that stay, for each category that is being cleaned.
	kept map[Category]*Outcome
	// decisions goes through the files again. Only a list of paths needs the kept ones, and there may be millions.
	decisions iter.Seq[decision]
	removals  []removal
	// dirs are the directories to remove if they end up empty.
	dirs []*file
}

// removal is a file to remove.
type removal struct {
	*file

	category Category
}

// decision says whether a file stays, although its category is being cleaned.
type decision struct {
	*file

	where location
	why   reason
}

// Empty reports whether the plan removes no file.
func (p *Plan) Empty() bool { return len(p.removals) == 0 }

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
			"To remove the whole sandbox, run: docker harness sandboxes rm %[1]s", sc.Sandbox.Name)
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

// Plan decides which of a scan's files to remove. It fails if it cannot tell which files are in use.
func (sc *Scanner) Plan(ctx context.Context, scan *Scan, rules Rules) (*Plan, error) {
	j, err := sc.newJudge(ctx, scan, rules)
	if err != nil {
		return nil, err
	}
	return j.plan(), nil
}

// newJudge reads the facts that a scan lacks.
func (sc *Scanner) newJudge(ctx context.Context, scan *Scan, rules Rules) (*judge, error) {
	if !scan.fromInside {
		return nil, errors.New("files can be removed only in a running sandbox that has sh, find, xargs and stat")
	}
	if scan.TimedOut {
		return nil, errors.New("the scan reached its time limit, so it may have missed a repository or a new file: " +
			"use a longer --timeout")
	}
	used, err := readInUse(ctx, sc.API, sc.Sandbox.ID)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which files are open: %w", err)
	}
	shared, err := sharedVolumes(ctx, sc.API, sc.Sandbox.ID)
	if err != nil {
		return nil, err
	}
	needed, err := sc.findNeeded(ctx, scan, used.workdirs)
	if err != nil {
		return nil, fmt.Errorf("cannot tell what the workspace links to: %w", err)
	}
	return &judge{
		scan: scan, rules: rules, openInodes: used.inodes, needed: needed, sharedVolumes: shared,
		lacksDACOverride: lacksDACOverride(sc.Sandbox.Details.HostConfig),
	}, nil
}

func lacksDACOverride(settings *container.HostConfig) bool {
	includesIt := func(capability string) bool {
		name := strings.TrimPrefix(strings.ToUpper(capability), "CAP_")
		return name == "ALL" || name == "DAC_OVERRIDE"
	}
	return slices.ContainsFunc(settings.CapDrop, includesIt) && !slices.ContainsFunc(settings.CapAdd, includesIt)
}

func (j *judge) plan() *Plan {
	p := &Plan{rules: j.rules, kept: map[Category]*Outcome{}}
	for _, category := range j.rules.Categories {
		if category.Cleanability() != None {
			p.kept[category] = &Outcome{Category: category, KeptBecause: map[string]int{}}
		}
	}
	p.decisions = j.decisions(p.cleans)
	for d := range p.decisions {
		switch {
		case d.kind == directory:
			// Programs expect a place such as /tmp to exist, even if it is empty.
			if !d.why.keeps() && d.path() != d.where.place {
				p.dirs = append(p.dirs, d.file)
			}
		case !d.why.keeps():
			p.removals = append(p.removals, removal{d.file, d.where.category})
		default:
			kept := p.kept[d.where.category]
			kept.Kept++
			kept.KeptBecause[d.why.summary]++
		}
	}
	return p
}

// decisions yields the decision on each file and directory in the categories that are being cleaned.
func (j *judge) decisions(cleans func(Category) bool) iter.Seq[decision] {
	var storeReasons map[string]reason
	if cleans(PackageStores) {
		storeReasons = j.storeKeepReasons()
	}
	return func(yield func(decision) bool) {
		for f, where := range j.scan.tree.all {
			if !cleans(where.category) {
				continue
			}
			d := decision{file: f, where: where}
			if where.category == PackageStores {
				d.why = storeReasons[where.place]
			} else {
				d.why = j.keepReason(f)
			}
			if !yield(d) {
				return
			}
		}
	}
}

func (p *Plan) cleans(category Category) bool { return p.kept[category] != nil }
