package dashboard

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/prune"
)

func (s *source) planPrune(p view) (page, error) {
	plan, err := p.client.PlanPrune(s.ctx, harness.PruneOptions{})
	if err != nil {
		return page{}, err
	}
	plan.Measure(s.ctx)
	rows := [][]string{{"ACTION", "NAME", "REASON"}}
	for _, pending := range []bool{true, false} {
		for _, item := range plan.Items() {
			if item.Pending() == pending {
				rows = append(rows, []string{string(item.Action), item.Name, item.Reason})
			}
		}
	}
	if plan.Empty() {
		return page{lines: append([]string{prune.Summary(nil), ""}, table(rows)...)}, nil
	}
	return page{
		lines: table(rows), question: prune.Summary(plan.Items()) + ". Go ahead?",
		yes: s.act(func(view) (string, error) { return outcomeOf(plan.Apply(s.ctx), nil) }),
	}, nil
}

func (s *source) planRemoveAll(p view) (page, error) {
	survey, err := containers.Read(s.ctx, s.API, backend.Query{Project: p.client.Project()})
	if err != nil || len(survey.Sandboxes) == 0 {
		return page{lines: []string{"The project has no sandboxes."}}, err
	}
	var unneeded, needed []string
	warnings := [][]string{{"STILL NEEDED", "VERDICT", "REASON"}}
	for _, e := range judged(p, survey).entries {
		if deletable(e) {
			unneeded = append(unneeded, e.ID)
		} else {
			needed, warnings = append(needed, e.ID), append(warnings, []string{e.Name, string(e.Verdict), e.Reason})
		}
	}
	asked := page{question: "Stop and remove " + text.Count(len(survey.Sandboxes), "sandbox") + "?", yes: s.remove(unneeded, needed)}
	if asked.lines = []string{"None of the sandboxes is in use or kept."}; len(needed) > 0 {
		asked.lines = append([]string{paint(failure, "These sandboxes are in use or kept. They would also be killed and removed:"), ""}, table(warnings)...)
	}
	return asked, nil
}

func (s *source) planClean(p view, e entry) (page, error) {
	if err := e.CheckBelongsTo(p.client.Project()); err != nil || !e.Running() {
		return page{}, cmp.Or(err, errors.New("the sandbox is not running, so no files can be removed in it"))
	}
	survey, box, err := s.reread(p, e)
	if err != nil {
		return page{}, err
	}
	scanner := storage.NewScanner(s.API, box, p.client.Project(), p.StorageCategories())
	scan, err := scanner.Scan(s.ctx)
	if err != nil {
		return page{}, err
	}
	plan, err := scanner.Plan(s.ctx, scan, storage.NewRules(storage.CategoriesOf(storage.Safe), p.Sandboxes.MinAge, survey.Host.Now()))
	if err != nil {
		return page{}, err
	}
	rows := [][]string{{"CATEGORY", "WOULD FREE", "FILES", "KEPT"}}
	for _, o := range plan.Outcomes() {
		rows = append(rows, []string{string(o.Category), units.Disk(o.FreedBytes), fmt.Sprint(o.Removed), fmt.Sprint(o.Kept)})
	}
	if plan.Empty() {
		return page{lines: append([]string{"Nothing to clean", ""}, table(rows)...)}, nil
	}
	return page{lines: table(rows), question: "Remove these files?", yes: s.act(func(view) (string, error) {
		outcomes, err := scanner.Clean(s.ctx, plan)
		if err != nil {
			return "", err
		}
		total := storage.Sum(outcomes)
		if total.Failed > 0 {
			err = fmt.Errorf("%s could not be removed", text.Count(total.Failed, "file"))
		}
		return fmt.Sprintf("Removed %s; freed %s", text.Count(total.Removed, "file"), units.Disk(total.FreedBytes)), err
	})}, nil
}
