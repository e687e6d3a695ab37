package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

// ListWorkOptions say whose work to list. The zero ListWorkOptions lists all of the project's.
type ListWorkOptions struct {
	// Run lists only the work of one run. So that its attempts can be compared, that includes the work which went to
	// branches when its sandboxes were removed.
	Run string
	// All adds the work that was saved in other projects.
	All bool
}

// ListWork returns the work in the project's sandboxes, and the work that was saved from removed ones, by name.
// It changes nothing, but starts a short-lived container beside each sandbox that has a repository.
func (c *Client) ListWork(ctx context.Context, options ListWorkOptions) ([]sandbox.Work, error) {
	survey, err := c.backend.List(ctx, backend.Query{Project: c.Project(), Run: options.Run})
	if err != nil {
		return nil, err
	}
	c.warnOfLostFiles(survey.Sandboxes...)
	keeper := c.keeper()
	all := slices.Concat(parallel.Map(c.backend.Concurrency(), survey.Sandboxes, func(s backend.Sandbox) []sandbox.Work {
		return keeper.Look(ctx, s)
	})...)
	inStore := c.savedWork()
	if len(all)+len(c.ownSavedWork(inStore)) == 0 && len(inStore) > 0 && !options.All && options.Run == "" {
		c.notifyf(Hint, `project %s has no work, but other projects have saved some. "work ls -a" lists that.`, c.Project())
	}
	saved := slices.DeleteFunc(inStore, func(s workspace.Saved) bool {
		return !options.All && s.Project != c.Project() || options.Run != "" && s.Run != options.Run
	})
	all = append(all, parallel.Map(c.backend.Concurrency(), saved, func(s workspace.Saved) sandbox.Work {
		return keeper.LookAtSaved(ctx, s)
	})...)
	if options.Run != "" {
		for _, fetched := range fetchedFrom(ctx, c.removedSandboxes(func(e history.Entry) bool { return e.Run == options.Run })) {
			all = append(all, fetched.Work)
		}
	}
	slices.SortStableFunc(all, func(a, b sandbox.Work) int { return compareNames(a.Name, b.Name) })
	return all, context.Cause(ctx)
}

// warnOfLostFiles keeps a sandbox whose work is gone from looking like one that had none.
func (c *Client) warnOfLostFiles(sandboxes ...backend.Sandbox) {
	for _, s := range sandboxes {
		if lost := s.LostFiles(); lost != "" {
			c.notifyf(Note, "it is not known whether %s had work elsewhere: %s.", s.Name, lost)
		}
	}
}

// compareNames puts try-2 before try-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), cmp.Compare(a, b))
}

// FetchWork brings the work of sandboxes, whether they are running, stopped or removed, to branches of the repository
// that the project was opened in. It never touches working files or the index, and never drops a commit of yours.
//
// If a sandbox has no work, the result has nothing about it. If some work could not be fetched, its Problem says why,
// and the error matches [ErrIncomplete].
func (c *Client) FetchWork(ctx context.Context, selection Selection) ([]sandbox.Work, error) {
	holders, err := c.findWork(ctx, selection)
	if err != nil {
		return nil, err
	}
	c.warnOfLostFiles(holders.sandboxes...)
	keeper := c.keeper()
	// The oldest goes first and the sandboxes go last, so that a later state of the same work replaces an earlier one.
	var fromStore []sandbox.Work
	for _, saved := range slices.Backward(holders.saved) {
		fromStore = append(fromStore, keeper.FetchSaved(ctx, saved))
	}
	all := slices.Concat(parallel.Map(c.backend.Concurrency(), holders.sandboxes, func(s backend.Sandbox) []sandbox.Work {
		work, err := keeper.Fetch(ctx, s)
		if err != nil {
			return []sandbox.Work{{ID: s.ID, Name: s.Name, Project: s.Project(), Run: s.Run(), State: sandbox.WorkUnsaved, Problem: err.Error()}}
		}
		if problemsIn(work) == nil && s.BelongsTo(c.Project()) {
			c.warn(c.backend.RemoveMarks(ctx, s.Marks.Of(marks.Unsaved)...))
		}
		return work
	})...)
	for _, fetched := range holders.fetched {
		all = append(all, fetched.Work)
	}
	all = append(all, fromStore...)
	slices.SortStableFunc(all, func(a, b sandbox.Work) int { return compareNames(a.Name, b.Name) })
	return all, cmp.Or(context.Cause(ctx), problemsIn(all))
}

func problemsIn(all []sandbox.Work) error {
	var problems []error
	for _, w := range all {
		if w.Problem != "" {
			problems = append(problems, fmt.Errorf("%s: %s", w.Name, w))
		}
	}
	return failure.WithKind(ErrIncomplete, errors.Join(problems...))
}

// DiffOptions tune [Client.DiffWork].
type DiffOptions struct {
	// Stat shows a line for each file in place of its changes.
	Stat bool
}

// DiffWork writes a sandbox's work as a patch against the commit that it started from, and returns the work that it
// showed. It changes no repository. The patch is the sandbox's text, so escape it before it goes to a terminal.
func (c *Client) DiffWork(ctx context.Context, name string, to io.Writer, options DiffOptions) ([]sandbox.Work, error) {
	holders, err := c.findWork(ctx, Named(name))
	if err != nil {
		return nil, err
	}
	c.warnOfLostFiles(holders.sandboxes...)
	shown := 0
	keeper, diff := c.keeper(), workspace.Diff{To: to, Stat: options.Stat, Before: func(w sandbox.Work, checked bool) {
		if shown++; shown > 1 {
			c.notifyf(Info, "In %s:", w.Path)
		}
		if !checked {
			c.notifyf(Note, "the commit that %s started from is not here, so this is the sandbox's own account, of at most 1 MiB.", w.Path)
		}
		if branches := w.Branches(); len(branches) > 1 {
			c.notifyf(Note, "this shows %s. A fetch also brings %s.", branches[0], strings.Join(branches[1:], ", "))
		}
	}}
	var all []sandbox.Work
	for _, s := range holders.sandboxes {
		if all, err = keeper.Show(ctx, s, diff); err != nil {
			return nil, failure.WithKind(ErrIncomplete, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	for _, fetched := range holders.fetched {
		if err := fetched.Show(ctx, diff); err != nil {
			fetched.Problem = err.Error()
		}
		all = append(all, fetched.Work)
	}
	for _, saved := range holders.saved {
		if err := keeper.ShowSaved(ctx, saved, diff); err != nil {
			saved.Problem = err.Error()
		}
		all = append(all, saved.Work)
	}
	return all, problemsIn(all)
}

// RemoveWork deletes the work that was saved from the project's removed sandboxes, and returns it.
// If one of the names has no saved work, or stands for several sandboxes, nothing is deleted.
func (c *Client) RemoveWork(_ context.Context, selection Selection) ([]sandbox.Work, error) {
	if err := c.queryOf(selection).CheckNamed(); err != nil {
		return nil, err
	}
	own := c.ownSavedWork(c.savedWork())
	chosen := savedInRun(own, selection.run)
	for _, name := range selection.names {
		named := savedAs(own, name)
		if len(named) == 0 {
			return nil, failure.New(sandbox.ErrNotFound, "project %s has no saved work called %q (\"docker harness work ls\" lists it)", c.Project(), name)
		}
		if i := slices.IndexFunc(named, func(s workspace.Saved) bool { return s.ID != named[0].ID }); i >= 0 {
			return nil, fmt.Errorf("%q stands for several sandboxes, such as %.12s and %.12s: give the ID of each", name, named[0].ID, named[i].ID)
		}
		chosen = append(chosen, named...)
	}
	if len(chosen) == 0 {
		return nil, failure.New(sandbox.ErrNotFound, "project %s has no saved work in run %q", c.Project(), selection.run)
	}
	var removed []sandbox.Work
	for _, saved := range chosen {
		if err := saved.Remove(); err != nil {
			return removed, failure.WithKind(ErrIncomplete, err)
		}
		removed = append(removed, saved.Work)
	}
	return removed, nil
}

func (c *Client) keeper() workspace.Keeper {
	keeper := workspace.NewKeeper(c.backend, c.project.Dir)
	keeper.Dockerfiles = c.project.DockerfilesInRepository()
	return keeper
}

func (c *Client) savedWork() []workspace.Saved {
	saved, err := workspace.DefaultStore().List()
	c.warn(err)
	return saved
}
