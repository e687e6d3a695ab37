package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/internal/confine"
	"github.com/docker-harness/docker-harness/internal/marks"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/storage"
	"github.com/docker-harness/docker-harness/internal/text"
	"github.com/docker-harness/docker-harness/internal/units"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
)

// act runs an action on the settings as they are now, and reports it in the status line.
func (s *source) act(action func(Project) (string, error)) tea.Cmd {
	return func() tea.Msg {
		var done string
		project, err := s.Project()
		if err == nil {
			done, err = action(project)
		}
		if err != nil {
			return statusMsg{strings.TrimPrefix(done+"; "+text.Joined(err), "; "), true}
		}
		return statusMsg{text: done}
	}
}

// reread returns a sandbox as it is now.
func (s *source) reread(project Project, e entry) (sandbox.Survey, sandbox.Sandbox, error) {
	query := sandbox.Query{Project: project.Policy.Project, Names: []string{e.ID}}
	if len(e.Sidecars) > 0 {
		query.Names = []string{e.ID[:32]} // A whole ID would list that one container, without its sidecars.
	}
	survey, err := sandbox.Read(s.ctx, s.API, query)
	if err != nil || len(survey.Sandboxes) == 0 {
		return survey, e.Sandbox, cmp.Or(err, sandbox.ErrGone)
	}
	return survey, survey.Sandboxes[0], survey.Sandboxes[0].Unreadable
}

func outcomeOf(items []prune.Item, err error) (string, error) {
	for _, item := range items {
		if item.Action == prune.Failed {
			err = errors.Join(err, errors.New(item.Name+": "+item.Reason))
		}
	}
	if len(items) == 0 {
		return "", err
	}
	return prune.Summary(items), err
}

// handOver gives the terminal to one of the plugin's own commands.
func (s *source) handOver(done string, args ...string) tea.Cmd {
	return tea.ExecProcess(s.Command(args...), func(err error) tea.Msg {
		if err != nil {
			return statusMsg{fmt.Sprintf("docker harness %.25s: %v; its output is on the screen behind this one", strings.Join(args, " "), err), true}
		}
		return statusMsg{text: done}
	})
}

func (s *source) stop(e entry) tea.Cmd {
	return s.act(func(p Project) (string, error) { return outcomeOf(prune.Stop(s.ctx, s.API, p.Prune, []string{e.ID})) })
}

// remove forces only the sandboxes that the question named as needed. Any other that has become so since is refused.
func (s *source) remove(unneeded, needed []string) tea.Cmd {
	return s.act(func(p Project) (string, error) {
		var all []prune.Item
		var failures error
		for force, ids := range map[bool][]string{false: unneeded, true: needed} {
			if len(ids) > 0 {
				items, err := prune.Remove(s.ctx, s.API, p.Prune, ids, force)
				all, failures = append(all, items...), errors.Join(failures, err)
			}
		}
		return outcomeOf(all, failures)
	})
}

func (s *source) toggleKeep(e entry) tea.Cmd {
	return s.act(func(p Project) (string, error) {
		_, box, err := s.reread(p, e)
		if err != nil {
			return "", err
		}
		if _, marked := box.Marks.Latest(marks.Keep); marked {
			return "Took the keep mark off " + box.Name, sandbox.Unkeep(s.ctx, s.API, box)
		}
		return "Keeping " + box.Name, sandbox.Keep(s.ctx, s.API, box, sandbox.Keeping{Reason: "from the dashboard"})
	})
}

func (s *source) report(p Project, e entry) (confine.Report, sandbox.Sandbox, error) {
	survey, box, err := s.reread(p, e)
	if err != nil {
		return confine.Report{}, box, err
	}
	return confine.Verify(s.ctx, s.API, survey.Host, survey.Sandboxes, confine.Options{Project: p.Policy.Project, Allow: p.Allow})[0], box, nil
}

func (s *source) verify(e entry) tea.Cmd {
	return func() tea.Msg {
		var report confine.Report
		status := s.act(func(p Project) (_ string, err error) {
			report, _, err = s.report(p, e)
			return "", err
		})()
		if report.ID == "" {
			return status
		}
		return verifiedMsg(report)
	}
}

// parseCaps reads "cpus=2 memory=4g pids=none".
func parseCaps(typed string) (limits.Caps, error) {
	caps := limits.Caps{}
	for pair := range slices.Chunk(strings.Fields(strings.NewReplacer("=", " ", ", ", " ").Replace(strings.ToLower(typed))), 2) {
		resource := limits.Resource(strings.TrimLeft(pair[0], "-"))
		if len(pair) < 2 || !slices.Contains(limits.Resources(), resource) {
			return nil, fmt.Errorf("%q is not of the form cpus=2 memory=4g pids=none", typed)
		}
		var err error
		if caps[resource] = 0; pair[1] != "none" {
			caps[resource], err = resource.Parse(pair[1])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", resource, err)
		}
	}
	return caps, nil
}

// setCaps sets the project's caps if no sandbox is given.
func (s *source) setCaps(typed string, ids ...string) tea.Cmd {
	return s.act(func(p Project) (done string, err error) {
		caps, err := parseCaps(typed)
		if err != nil {
			return "", err
		}
		var outcomes []limits.Outcome
		if len(ids) > 0 {
			outcomes, err = limits.Set(s.ctx, s.API, p.Limits, ids, limits.Change{Caps: caps})
		} else {
			var defaults limits.Defaults
			defaults, outcomes, err = limits.SetDefaults(s.ctx, s.API, p.Limits, limits.Change{Caps: caps}, false)
			done = "The project's caps: " + defaults.Caps.String()
		}
		for _, o := range outcomes {
			if o.Err != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", o.Name, o.Err))
			} else if len(ids) > 0 {
				done = strings.Join(append([]string{o.Name + ": " + o.After.String()}, o.Notes...), "; ")
			}
		}
		return done, err
	})
}

func (s *source) planPrune(p Project) (page, error) {
	plan, err := prune.NewPlan(s.ctx, s.API, p.Prune)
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
		yes: s.act(func(Project) (string, error) { return outcomeOf(plan.Apply(s.ctx), nil) }),
	}, nil
}

func (s *source) planRemoveAll(p Project) (page, error) {
	survey, err := sandbox.Read(s.ctx, s.API, sandbox.Query{Project: p.Policy.Project})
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
	if asked.lines = []string{"None is in use or kept."}; len(needed) > 0 {
		asked.lines = append([]string{paint(failure, "These are in use or kept, and would be killed and removed too:"), ""}, table(warnings)...)
	}
	return asked, nil
}

func (s *source) planClean(p Project, e entry) (page, error) {
	if err := e.Changeable(p.Policy.Project); err != nil || !e.Running() {
		return page{}, cmp.Or(err, errors.New("it is not running, so nothing can be removed inside it"))
	}
	survey, box, err := s.reread(p, e)
	if err != nil {
		return page{}, err
	}
	scanner := &storage.Scanner{API: s.API, Sandbox: box, Paths: p.StoragePaths, Limit: storage.DefaultLimit}
	scan, err := scanner.Scan(s.ctx)
	if err != nil {
		return page{}, err
	}
	plan, err := scanner.Plan(s.ctx, scan, storage.NewRules(storage.CategoriesOf(storage.Safe), p.Policy.MinAge, survey.Host.Now()))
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
	return page{lines: table(rows), question: "Remove these files?", yes: s.act(func(Project) (string, error) {
		outcomes, err := scanner.Clean(s.ctx, plan)
		total := storage.Sum(outcomes)
		if total.Failed > 0 {
			err = fmt.Errorf("%s could not be removed", text.Count(total.Failed, "file"))
		}
		return fmt.Sprintf("Removed %s; freed %s", text.Count(total.Removed, "file"), units.Disk(total.FreedBytes)), err
	})}, nil
}
