package sandbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/text"
)

// Query selects sandboxes.
type Query struct {
	Project string
	// Others adds other projects' and other runtimes' sandboxes.
	Others bool
	// Names are names or ID prefixes. Each must match one sandbox, whoever's it is.
	Names []string
	Run   string
	// OnlyRunning leaves out those that are stopped.
	OnlyRunning bool
	// Idle, if set, has sandboxes watched for a moment to find those that have been quiet for so long.
	Idle *time.Duration
	// Current are the references of the project's images, by which a sandbox is found to be outdated.
	Current []string
	// Marks narrows the marks that are read. The sandboxes of such a survey cannot be judged.
	Marks []marks.Filter
}

func (q Query) filters() client.Filters {
	switch {
	case len(q.Names) == 1 && fullID.MatchString(q.Names[0]):
		// A watch asks for each sandbox that starts, and must not list thousands each time.
		return client.Filters{}.Add("id", q.Names[0])
	case q.Others || len(q.Names) > 0:
		return nil
	case q.Run != "":
		return engine.Labelled(LabelProject+"="+q.Project, LabelRun+"="+q.Run)
	}
	return engine.Labelled(LabelProject + "=" + q.Project)
}

var fullID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// UnknownError is a name that no sandbox has.
type UnknownError struct{ Name string }

func (e UnknownError) Error() string {
	return fmt.Sprintf("no such sandbox: %q (\"docker harness sandboxes ls -a\" lists them)", e.Name)
}

func (q Query) choose(listed []container.Summary, all []Sandbox) ([]Sandbox, error) {
	if len(q.Names) == 0 {
		return slices.DeleteFunc(all, func(s Sandbox) bool { return !q.Others && !s.Of(q.Project) || q.OnlyRunning && !s.Running() }), nil
	}
	// Thousands may be named at once, as by "$(docker harness sandboxes ls -q)".
	containers, taken := map[string]bool{}, map[string]bool{}
	for _, c := range listed {
		containers[engine.Name(c)] = true
	}
	var chosen []Sandbox
	for _, name := range q.Names {
		s, err := find(all, name)
		// A container called "db" must not be taken for a sandbox whose ID starts so.
		if s.container != name && containers[name] {
			return nil, fmt.Errorf("%s is a container, but no sandbox: it has no harness.project label of its own", name)
		}
		if err != nil {
			return nil, err
		}
		if !taken[s.ID] {
			chosen, taken[s.ID] = append(chosen, s), true
		}
	}
	return chosen, nil
}

// find prefers a name to an ID prefix, as Docker does.
func find(all []Sandbox, name string) (Sandbox, error) {
	var match Sandbox
	var matches []string
	for i := range all {
		s := &all[i]
		if s.container == strings.TrimPrefix(name, "/") {
			return *s, nil
		}
		if s.Name == name || name != "" && strings.HasPrefix(s.ID, name) {
			match, matches = *s, append(matches, s.Name)
		}
	}
	switch len(matches) {
	case 0:
		return Sandbox{}, UnknownError{name}
	case 1:
		return match, nil
	}
	return Sandbox{}, fmt.Errorf("%q could be any of: %s", name, text.Some(matches))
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
		return survey, UnknownError{names[0]}
	}
	return survey, fmt.Errorf("project %s has no sandbox in run %q", project, run)
}
