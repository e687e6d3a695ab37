package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/failure"
	"github.com/docker-harness/docker-harness/internal/lifecycle/history"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

// workHolders are the places that have the work of a selection.
type workHolders struct {
	sandboxes []backend.Sandbox
	saved     []workspace.Saved
	// fetched is the work of removed sandboxes that is on its branches already.
	fetched []workspace.Fetched
}

func (h workHolders) isEmpty() bool { return len(h.sandboxes)+len(h.saved)+len(h.fetched) == 0 }

// findWork prefers a sandbox that exists to a removed one with the same name. Saved work is found without an engine,
// and under any project's name, because a repository that a sandbox cloned has to be fetched into a clone of its own.
func (c *Client) findWork(ctx context.Context, selection Selection) (workHolders, error) {
	query := c.queryOf(selection)
	if err := query.CheckNamed(); err != nil {
		return workHolders{}, err
	}
	if selection.run != "" {
		survey, err := c.backend.List(ctx, query)
		removed := c.removedSandboxes(func(e history.Entry) bool { return e.Run == selection.run })
		holders := workHolders{survey.Sandboxes, savedInRun(c.ownSavedWork(c.savedWork()), selection.run), fetchedFrom(ctx, removed)}
		if err == nil && holders.isEmpty() && len(removed) == 0 {
			err = query.NothingFound()
		}
		return holders, err
	}
	var all workHolders
	saved := c.savedWork()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(selection.names))) {
		// People also give the name of the branch.
		holders, err := c.findWorkNamed(ctx, strings.TrimPrefix(name, git.BranchPrefix), saved)
		if err != nil {
			return all, err
		}
		all.sandboxes, all.saved = append(all.sandboxes, holders.sandboxes...), append(all.saved, holders.saved...)
		all.fetched = append(all.fetched, holders.fetched...)
	}
	return all, nil
}

func (c *Client) findWorkNamed(ctx context.Context, name string, allSaved []workspace.Saved) (workHolders, error) {
	saved := savedAs(c.ownSavedWork(allSaved), name)
	survey, err := c.selected(ctx, Named(name))
	if err == nil {
		s := survey.Sandboxes[0]
		if s.Manager != "" {
			return workHolders{}, fmt.Errorf("%s: %w", s.Name, s.CheckBelongsTo(c.Project()))
		}
		if len(saved) > 0 && saved[0].ID != s.ID {
			c.notifyf(Note, "an earlier sandbox called %s has saved work too. To get that, give its ID: %.12s", name, saved[0].ID)
		}
		// What was saved before a stop is no longer in a sandbox whose runtime drops files.
		saved = slices.DeleteFunc(c.ownSavedWork(allSaved), func(w workspace.Saved) bool { return w.ID != s.ID || s.IsolatedBy == "" })
		return workHolders{sandboxes: survey.Sandboxes, saved: saved}, nil
	}
	if !errors.Is(err, sandbox.ErrNotFound) && !client.IsErrConnectionFailed(err) {
		return workHolders{}, err
	}
	// Of the removed sandboxes with this name, only the last one's branch is meant.
	removed := c.removedSandboxes(func(e history.Entry) bool { return e.Name == name || startsID(name, e.ID) })
	removed = removed[:min(len(removed), 1)]
	if len(saved) == 0 && len(removed) == 0 {
		saved = savedAs(allSaved, name)
	}
	holders := workHolders{saved: saved, fetched: fetchedFrom(ctx, removed)}
	switch {
	case !holders.isEmpty():
		return holders, nil
	case !errors.Is(err, sandbox.ErrNotFound):
		return holders, err
	case len(removed) == 0:
		return holders, failure.New(sandbox.ErrNotFound, `no such sandbox or saved work: %q ("docker harness work ls" lists the work)`, name)
	case removed[0].Work == "":
		return holders, failure.New(sandbox.ErrNotFound, "%s has been removed, and no work was saved from it", name)
	}
	return holders, failure.New(sandbox.ErrNotFound, "%s has been removed. Its work has been merged, moved or deleted since: %s", name, removed[0].Work)
}

func fetchedFrom(ctx context.Context, removed []history.Entry) []workspace.Fetched {
	var all []workspace.Fetched
	for _, e := range removed {
		for _, work := range e.Repositories {
			if fetched, isThere := workspace.FindFetched(ctx, work); isThere {
				all = append(all, fetched)
			}
		}
	}
	return all
}

func (c *Client) ownSavedWork(all []workspace.Saved) []workspace.Saved {
	return slices.DeleteFunc(slices.Clone(all), func(s workspace.Saved) bool { return s.Project != c.Project() })
}

// startsID is false of a word such as "a" or "db", which is more likely a mistaken name than the start of an ID.
func startsID(word, id string) bool { return len(word) >= 4 && strings.HasPrefix(id, word) }

// savedAs returns the work of the sandboxes with a name, or else with an ID that starts so.
func savedAs(all []workspace.Saved, name string) []workspace.Saved {
	named := slices.DeleteFunc(slices.Clone(all), func(s workspace.Saved) bool { return s.Name != name })
	if len(named) > 0 {
		return named
	}
	return slices.DeleteFunc(slices.Clone(all), func(s workspace.Saved) bool { return !startsID(name, s.ID) })
}

func savedInRun(all []workspace.Saved, run string) []workspace.Saved {
	return slices.DeleteFunc(slices.Clone(all), func(s workspace.Saved) bool { return run == "" || s.Run != run })
}
