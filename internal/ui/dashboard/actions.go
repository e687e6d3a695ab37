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
	"github.com/docker-harness/docker-harness/internal/egress/apikey"
	"github.com/docker-harness/docker-harness/internal/inspect/confine"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/limits"
	"github.com/docker-harness/docker-harness/prune"
	"github.com/docker-harness/docker-harness/sandbox"
)

// runAction reloads the settings, runs an action, and shows its result in the status line.
func (s *source) runAction(action func(loadedProject) (string, error)) tea.Cmd {
	return func() tea.Msg {
		var done string
		project, err := s.reload()
		if err == nil {
			done, err = action(project)
		}
		if err != nil {
			return statusMsg{text: strings.TrimPrefix(done+"; "+text.ErrorOnOneLine(err), "; "), failed: true}
		}
		return statusMsg{text: done}
	}
}

// reread returns a sandbox as it is now.
func (s *source) reread(project loadedProject, e entry) (usage.Survey, containers.Sandbox, error) {
	query := backend.Query{Project: project.client.Project(), Names: []string{e.ID}}
	if len(e.Sidecars) > 0 {
		query.Names = []string{e.ID[:32]} // A full ID would list that one container, without its sidecars.
	}
	survey, err := s.site.Survey(s.ctx, query)
	if err != nil || len(survey.Sandboxes) == 0 {
		return survey, e.Sandbox, cmp.Or(err, sandbox.ErrGone)
	}
	return survey, survey.Sandboxes[0], survey.Sandboxes[0].Unreadable
}

func summarisePrune(items []prune.Item) (string, error) {
	var err error
	for _, item := range items {
		if item.Action == prune.Failed {
			err = errors.Join(err, errors.New(item.Name+": "+item.Reason))
		}
	}
	return prune.Summary(items), err
}

// summariseResults says in one line what was done to sandboxes.
func summariseResults(results []harness.Result, err error) (string, error) {
	actions := map[harness.Change]prune.Action{
		harness.Stopped: prune.Stopped, harness.Paused: prune.Stopped, harness.Removed: prune.Removed,
	}
	var items []prune.Item
	for _, r := range results {
		item := prune.Item{Kind: prune.Sandbox, Action: actions[r.Change], FreedBytes: r.FreedBytes, Volumes: &r.Volumes}
		item.Work = sandbox.DescribeWork(r.Work)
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
	return s.runAction(func(p loadedProject) (string, error) {
		return summariseResults(p.client.Stop(s.ctx, harness.Named(e.ID)))
	})
}

// remove uses force only for the sandboxes that the question listed as needed.
// If another sandbox has become needed since then, it is not removed.
func (s *source) remove(unneeded, needed []string) tea.Cmd {
	return s.runAction(func(p loadedProject) (string, error) {
		removed, err := s.removeRemaining(p, unneeded, harness.RemoveOptions{MeasureVolumes: true})
		forced, forceErr := s.removeRemaining(p, needed, harness.RemoveOptions{Force: true, MeasureVolumes: true})
		return summariseResults(slices.Concat(removed, forced), errors.Join(err, forceErr))
	})
}

// removeRemaining skips the sandboxes that someone else has removed since the question was asked.
func (s *source) removeRemaining(
	p loadedProject, ids []string, options harness.RemoveOptions,
) ([]harness.Result, error) {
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
	return s.runAction(func(p loadedProject) (string, error) {
		_, current, err := s.reread(p, e)
		if err != nil {
			return "", err
		}
		done := "Keeping "
		if current.Keep == nil {
			_, err = p.client.Keep(s.ctx, harness.Named(e.ID), harness.KeepOptions{Reason: "from the dashboard"})
		} else {
			done = "No longer keeping "
			_, err = p.client.Unkeep(s.ctx, harness.Named(e.ID))
		}
		if err != nil {
			return "", err
		}
		return done + current.Name, nil
	})
}

// report is empty on a cluster.
func (s *source) report(p loadedProject, e entry) (confine.Report, containers.Sandbox, error) {
	survey, current, err := s.reread(p, e)
	if err != nil || s.Cluster != nil {
		return confine.Report{}, current, err
	}
	options := confine.Options{Project: p.client.Project(), Allow: p.Allowlists(), KeyNames: apikey.Names(p.Network.Keys)}
	return confine.Verify(s.ctx, s.API, survey.Engine, survey.Sandboxes, options)[0], current, nil
}

func (s *source) verify(e entry) tea.Cmd {
	return func() tea.Msg {
		var report confine.Report
		status := s.runAction(func(p loadedProject) (_ string, err error) {
			if err = s.requireEngine("verify"); err == nil {
				report, _, err = s.report(p, e)
			}
			return "", err
		})()
		if report.ID == "" {
			return status
		}
		return verifiedMsg(report)
	}
}

// parseLimits reads "cpus=2 memory=4g pids=none".
func parseLimits(typed string) (limits.Caps, error) {
	values := limits.Caps{}
	words := strings.Fields(strings.NewReplacer("=", " ", ", ", " ").Replace(strings.ToLower(typed)))
	for pair := range slices.Chunk(words, 2) {
		resource := limits.Resource(strings.TrimLeft(pair[0], "-"))
		if len(pair) < 2 || !slices.Contains(limits.Resources(), resource) {
			return nil, fmt.Errorf("%q is not of the form cpus=2 memory=4g pids=none", typed)
		}
		if pair[1] == "none" {
			values[resource] = 0
			continue
		}
		value, err := resource.Parse(pair[1])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", resource, err)
		}
		values[resource] = value
	}
	return values, nil
}

// setLimits sets the project's limits if no sandbox is given.
func (s *source) setLimits(typed string, ids ...string) tea.Cmd {
	return s.runAction(func(p loadedProject) (done string, err error) {
		values, err := parseLimits(typed)
		if err != nil {
			return "", err
		}
		change := limits.Change{Caps: values}
		var outcomes []limits.Outcome
		if len(ids) > 0 {
			outcomes, err = p.client.SetLimits(s.ctx, ids, change)
		} else {
			var defaults limits.Defaults
			defaults, outcomes, err = p.client.SetDefaultLimits(s.ctx, harness.DefaultLimitsOptions{Change: change})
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
