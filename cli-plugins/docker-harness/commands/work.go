package commands

import (
	"errors"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/harness"
	"github.com/docker-harness/docker-harness/internal/base/gitrepo"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/workspace"
	"github.com/docker-harness/docker-harness/sandbox"
)

func newWorkCommand(a *app) *cobra.Command {
	return group("work", "List, fetch and compare the work that agents have done", `
		docker harness work ls
		docker harness work diff coder-1
		docker harness work fetch coder-1`,
		newWorkListCommand(a),
		newWorkFetchCommand(a),
		newWorkDiffCommand(a),
		newWorkRemoveCommand(a),
	)
}

// completeWork offers the names of sandboxes, and of removed ones that have saved work.
func (a *app) completeWork(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	existing, _ := a.completeSandboxes(cmd, args, typed)
	saved, _ := a.completeSavedWork(cmd, args, typed)
	return offer(slices.Concat(existing, saved), args)
}

func (a *app) completeSavedWork(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	p, err := a.loadProject()
	all, _ := workspace.DefaultStore().List()
	var names []string
	for _, saved := range all {
		if err == nil && saved.Project == p.Project {
			names = append(names, text.EscapeLine(saved.Name))
		}
	}
	return offer(names, args)
}

// workError gives the exit code 1 if some of the work failed, and 2 if nothing was begun.
func workError(err error) error {
	if errors.Is(err, harness.ErrIncomplete) {
		return err
	}
	return cannotStart(err)
}

// printWork says what came of a sandbox's work, and which of the changed files deserve a careful look.
func (a *app) printWork(w sandbox.Work) {
	a.notef("Work of %s: %s.", w.Name, w)
	if w.Unfinished != "" {
		a.notef("  The sandbox was in the middle of a %s, so its files may have conflict markers.", w.Unfinished)
	}
	if len(w.Review) > 0 {
		a.notef("  It changes files that decide what runs outside the sandbox. Review them with care: %s", strings.Join(w.Review, ", "))
	}
}

// printNextSteps says what to type to go on with some work.
func (a *app) printNextSteps(w sandbox.Work) {
	branches := w.Branches()
	switch name := shellescape.Quote(w.Name); {
	case w.Problem != "" || len(branches) == 0 || w.State == sandbox.WorkFetched && w.Repository == "":
	case w.State == sandbox.WorkFetched:
		git := "git"
		if !isInRepository(w.Repository) {
			git += " -C " + shellescape.Quote(w.Repository)
		}
		commits := shellescape.Quote(branches[0])
		if w.Base != "" {
			commits = w.Base[:12] + ".." + commits
		}
		if w.Branch == "" && strings.HasPrefix(branches[0], "harness/"+w.Name+"+stash") {
			a.notef("  To apply it: %s stash apply %s", git, shellescape.Quote(branches[0]))
			return
		}
		a.notef("  To review it: %s log -p %s", git, commits)
		a.notef("  To merge it:  %s merge %s", git, shellescape.Quote(branches[0]))
	default:
		a.notef("  To see it:   docker harness work diff %s", name)
		a.notef("  To fetch it: docker harness work fetch %s", name)
	}
}

// isInRepository reports whether plain git, in the shell's directory, would find the repository's branches.
func isInRepository(dir string) bool {
	here, _ := os.Getwd()
	found, inGit := gitrepo.Find(here)
	return inGit && slices.Contains(found.Addresses()[:2], dir)
}
