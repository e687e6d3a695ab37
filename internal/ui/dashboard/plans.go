package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/prune"
)

// applyPlan is runAction for a plan that was made with the settings in planned. A plan keeps the rules that it was
// made with, so it is refused if the settings have changed while the question was on the screen.
func (s *source) applyPlan(planned loadedProject, apply func() (string, error)) tea.Cmd {
	return s.runAction(func(now loadedProject) (string, error) {
		if !slices.Equal(now.Settings(), planned.Settings()) {
			return "", errors.New("nothing was removed, because harness.yaml has changed: try again")
		}
		return apply()
	})
}

func (s *source) planPrune(p loadedProject) (page, error) {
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
				for _, v := range item.AnonymousVolumes() {
					rows = append(rows, []string{"", "", "with " + v.String()})
				}
				if item.Work != "" {
					rows = append(rows, []string{"", "", "work: " + item.Work})
				}
			}
		}
	}
	if plan.Empty() {
		return page{lines: append([]string{prune.Summary(nil), ""}, table(rows)...)}, nil
	}
	return page{
		lines: table(rows), question: prune.Summary(plan.Items()) + ". Go ahead?",
		onYes: s.applyPlan(p, func() (string, error) { return summarisePrune(plan.Apply(s.ctx)) }),
	}, nil
}

func (s *source) planRemoveAll(p loadedProject) (page, error) {
	survey, err := s.site.Survey(s.ctx, backend.Query{Project: p.client.Project()})
	if err != nil || len(survey.Sandboxes) == 0 {
		return page{lines: []string{"The project has no sandboxes."}}, err
	}
	var unneeded, needed []string
	warnings := [][]string{{"STILL NEEDED", "VERDICT", "REASON"}}
	entries := s.judgeAll(p, survey).entries
	for _, e := range entries {
		if removable(e) {
			unneeded = append(unneeded, e.ID)
		} else {
			needed = append(needed, e.ID)
			warnings = append(warnings, []string{e.Name, string(e.Verdict), e.Reason})
		}
	}
	lines := []string{"None of the sandboxes is in use or kept."}
	if len(needed) > 0 {
		heading := paint(failure, "These sandboxes are in use or kept. They would also be killed and removed:")
		lines = append([]string{heading, ""}, table(warnings)...)
	}
	return page{
		lines:    append(lines, s.volumeLines(p, entries...)...),
		question: "Stop and remove " + text.Count(len(survey.Sandboxes), "sandbox") + "?",
		onYes:    s.remove(unneeded, needed),
	}, nil
}

func (s *source) planClean(p loadedProject, e entry) (page, error) {
	if err := cmp.Or(s.requireEngine("clean"), e.CheckBelongsTo(p.client.Project())); err != nil {
		return page{}, err
	}
	if !e.Running() {
		return page{}, errors.New("the sandbox is not running, so no files can be removed in it")
	}
	survey, current, err := s.reread(p, e)
	if err != nil {
		return page{}, err
	}
	scanner := storage.NewScanner(s.API, current, p.client.Project(), p.StorageCategories())
	scan, err := scanner.Scan(s.ctx)
	if err != nil {
		return page{}, err
	}
	rules := storage.NewRules(storage.CategoriesOf(storage.Safe), p.Sandboxes.MinAge, survey.Now())
	plan, err := scanner.Plan(s.ctx, scan, rules)
	if err != nil {
		return page{}, err
	}
	rows := [][]string{{"CATEGORY", "WOULD FREE", "FILES", "KEPT"}}
	for _, o := range plan.Outcomes() {
		rows = append(rows, []string{
			string(o.Category), units.Disk(o.FreedBytes), fmt.Sprint(o.Removed), fmt.Sprint(o.Kept),
		})
	}
	if plan.Empty() {
		return page{lines: append([]string{"Nothing to clean", ""}, table(rows)...)}, nil
	}
	clean := func() (string, error) {
		result, err := scanner.Clean(s.ctx, plan)
		if err != nil {
			return "", err
		}
		total := storage.Sum(result.Outcomes())
		if total.Failed > 0 {
			err = fmt.Errorf("%s could not be removed", text.Count(total.Failed, "file"))
		}
		return fmt.Sprintf("Removed %s; freed %s", text.Count(total.Removed, "file"), units.Disk(total.FreedBytes)), err
	}
	return page{lines: table(rows), question: "Remove these files?", onYes: s.applyPlan(p, clean)}, nil
}
