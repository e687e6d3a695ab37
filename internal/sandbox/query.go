package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/text"
)

// Query selects sandboxes.
type Query struct {
	Project string
	// Others adds other projects' and other runtimes' sandboxes.
	Others bool
	// Names are names or ID prefixes. Each must match one sandbox, whoever's it is.
	Names []string
	Run   string
	// Current are the references of the project's images, by which a sandbox is found to be outdated.
	Current []string
}

func (q Query) labels() []string {
	if q.Others || len(q.Names) > 0 {
		return nil
	}
	if q.Run != "" {
		return []string{LabelProject + "=" + q.Project, LabelRun + "=" + q.Run}
	}
	return []string{LabelProject + "=" + q.Project}
}

func (q Query) choose(all []Sandbox) ([]Sandbox, error) {
	if len(q.Names) == 0 {
		return slices.DeleteFunc(all, func(s Sandbox) bool { return !q.Others && !s.Of(q.Project) }), nil
	}
	var chosen []Sandbox
	for _, name := range q.Names {
		s, err := find(all, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(chosen, func(c Sandbox) bool { return c.ID == s.ID }) {
			chosen = append(chosen, s)
		}
	}
	return chosen, nil
}

// find prefers a name to an ID prefix, as Docker does.
func find(all []Sandbox, name string) (Sandbox, error) {
	var match Sandbox
	var matches []string
	for _, s := range all {
		if s.Name == strings.TrimPrefix(name, "/") {
			return s, nil
		}
		if name != "" && strings.HasPrefix(s.ID, name) {
			match, matches = s, append(matches, s.Name)
		}
	}
	switch len(matches) {
	case 0:
		return Sandbox{}, fmt.Errorf("no such sandbox: %q (\"docker harness sandboxes ls -a\" lists them)", name)
	case 1:
		return match, nil
	}
	return Sandbox{}, fmt.Errorf("%q is the start of several IDs: %s", name, text.Some(matches))
}

// Select reads the sandboxes that a command is to act on: those named, or else one run's. There must be some.
func Select(ctx context.Context, api client.APIClient, project string, names []string, run string) (Survey, error) {
	if len(names) == 0 && run == "" {
		return Survey{}, errors.New("no sandbox or run is named")
	}
	survey, err := Read(ctx, api, Query{Project: project, Names: names, Run: run})
	switch {
	case err != nil || len(survey.Sandboxes) > 0:
		return survey, err
	case len(names) > 0:
		return survey, fmt.Errorf("no such sandbox: %q", names[0])
	}
	return survey, fmt.Errorf("project %s has no sandbox in run %q", project, run)
}
