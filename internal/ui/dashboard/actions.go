package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
	"github.com/docker-harness/docker-harness/internal/sandbox"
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
			items, err := s.removeRemaining(p, slices.Clone(ids), force)
			all, failures = append(all, items...), errors.Join(failures, err)
		}
		return outcomeOf(all, failures)
	})
}

// removeRemaining passes over the sandboxes that have gone since the question was asked.
func (s *source) removeRemaining(p Project, ids []string, force bool) ([]prune.Item, error) {
	for len(ids) > 0 {
		items, err := prune.Remove(s.ctx, s.API, p.Prune, ids, force)
		gone, unknown := errors.AsType[sandbox.UnknownError](err)
		if !unknown {
			return items, err
		}
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == gone.Name })
	}
	return nil, nil
}

func (s *source) toggleKeep(e entry) tea.Cmd {
	return s.act(func(p Project) (string, error) {
		survey, box, err := s.reread(p, e)
		if err != nil {
			return "", err
		}
		done, marking := "Keeping ", sandbox.Keep(sandbox.Keeping{Reason: "from the dashboard"})
		if _, marked := box.Marks.Latest(marks.Keep); marked {
			done, marking = "Took the keep mark off ", sandbox.Unkeep()
		}
		if err := marking.Apply(s.ctx, s.API, p.Policy.Project, survey)[0]; err != nil {
			return "", fmt.Errorf("%s: %w", box.Name, err)
		}
		return done + box.Name, nil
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
