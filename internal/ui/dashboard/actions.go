package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

// act runs an action on the settings as they are now, and reports it in the status line.
func (s *source) act(action func(view) (string, error)) tea.Cmd {
	return func() tea.Msg {
		var done string
		project, err := s.reload()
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
func (s *source) reread(project view, e entry) (containers.Survey, containers.Sandbox, error) {
	query := backend.Query{Project: project.client.Project(), Names: []string{e.ID}}
	if len(e.Sidecars) > 0 {
		query.Names = []string{e.ID[:32]} // A whole ID would list that one container, without its sidecars.
	}
	survey, err := containers.Read(s.ctx, s.API, query)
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
			return statusMsg{fmt.Sprintf("docker harness %.25s: %v; quit the dashboard to see its output", strings.Join(args, " "), err), true}
		}
		return statusMsg{text: done}
	})
}

// summarise says in one line what was done to sandboxes.
func summarise(results []harness.Result, err error) (string, error) {
	actions := map[harness.Change]prune.Action{harness.Stopped: prune.Stopped, harness.Paused: prune.Stopped, harness.Removed: prune.Removed}
	var items []prune.Item
	for _, r := range results {
		item := prune.Item{Kind: prune.Sandbox, Action: actions[r.Change], FreedBytes: r.FreedBytes}
		if r.Err != nil {
			item.Action = prune.Failed
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return "", err
	}
	return prune.Summary(items), err
}

func (s *source) stop(e entry) tea.Cmd {
	return s.act(func(p view) (string, error) { return summarise(p.client.Stop(s.ctx, harness.Named(e.ID))) })
}

// remove forces only the sandboxes that the question named as needed. Any other that has become so since is refused.
func (s *source) remove(unneeded, needed []string) tea.Cmd {
	return s.act(func(p view) (string, error) {
		removed, err := s.removeRemaining(p, unneeded, harness.RemoveOptions{})
		forced, forceErr := s.removeRemaining(p, needed, harness.RemoveOptions{Force: true})
		return summarise(slices.Concat(removed, forced), errors.Join(err, forceErr))
	})
}

// removeRemaining passes over the sandboxes that have gone since the question was asked.
func (s *source) removeRemaining(p view, ids []string, options harness.RemoveOptions) ([]harness.Result, error) {
	for len(ids) > 0 {
		results, err := p.client.Remove(s.ctx, harness.Named(ids...), options)
		gone, notFound := errors.AsType[sandbox.NotFoundError](err)
		if !notFound {
			return results, err
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == gone.Name })
	}
	return nil, nil
}

func (s *source) toggleKeep(e entry) tea.Cmd {
	return s.act(func(p view) (string, error) {
		_, box, err := s.reread(p, e)
		if err != nil {
			return "", err
		}
		done := "Keeping "
		if box.Keep == nil {
			_, err = p.client.Keep(s.ctx, harness.Named(e.ID), harness.KeepOptions{Reason: "from the dashboard"})
		} else {
			done = "No longer keeping "
			_, err = p.client.Unkeep(s.ctx, harness.Named(e.ID))
		}
		if err != nil {
			return "", err
		}
		return done + box.Name, nil
	})
}

func (s *source) report(p view, e entry) (confine.Report, containers.Sandbox, error) {
	survey, box, err := s.reread(p, e)
	if err != nil {
		return confine.Report{}, box, err
	}
	return confine.Verify(s.ctx, s.API, survey.Host, survey.Sandboxes, confine.Options{Project: p.client.Project(), Allow: p.Network.Allow})[0], box, nil
}

func (s *source) verify(e entry) tea.Cmd {
	return func() tea.Msg {
		var report confine.Report
		status := s.act(func(p view) (_ string, err error) {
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
	return s.act(func(p view) (done string, err error) {
		caps, err := parseCaps(typed)
		if err != nil {
			return "", err
		}
		var outcomes []limits.Outcome
		if len(ids) > 0 {
			outcomes, err = p.client.SetLimits(s.ctx, ids, limits.Change{Caps: caps})
		} else {
			var defaults limits.Defaults
			defaults, outcomes, err = p.client.SetDefaultLimits(s.ctx, harness.DefaultLimitsOptions{Change: limits.Change{Caps: caps}})
			done = "The project's limits: " + defaults.Caps.String()
		}
		for _, o := range outcomes {
			if o.Err == nil && len(ids) > 0 {
				done = strings.Join(append([]string{o.Name + ": " + o.After.String()}, o.Notes...), "; ")
			}
		}
		return done, err
	})
}
