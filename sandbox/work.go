package sandbox

import (
	"fmt"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// UnsavedRule says what a removal does about unsaved work. The empty rule means [SaveUnsaved].
type UnsavedRule string

// The values of sandboxes.unsaved.
const (
	// SaveUnsaved saves the work first, and keeps the sandbox if that fails.
	SaveUnsaved UnsavedRule = "save"
	// KeepUnsaved keeps a sandbox until someone has fetched its work.
	KeepUnsaved UnsavedRule = "keep"
	// DiscardUnsaved removes a sandbox without looking for work.
	DiscardUnsaved UnsavedRule = "discard"
)

// WorkState says where work is.
type WorkState string

// The states of work.
const (
	// WorkUnsaved is only in its sandbox.
	WorkUnsaved WorkState = "unsaved"
	// WorkFetched is in a repository outside the sandbox.
	WorkFetched WorkState = "fetched"
	// WorkSaved is in the state directory, and has not been fetched.
	WorkSaved WorkState = "saved"
)

// Work is what was done in one git repository inside a sandbox: its new commits, stashes and uncommitted files.
// Its text may come from the sandbox, so escape it before it goes to a terminal.
type Work struct {
	// ID, Name, Project, Run and Title are those of the sandbox.
	ID, Name, Project, Run, Title string
	// Path is the repository's directory in the sandbox.
	Path  string
	State WorkState

	// Branch is the branch that has the work, or that a fetch would make. It is empty if all the work is on
	// OtherBranches, which stand for the sandbox's other branches, its stashes and its detached commits.
	Branch        string
	OtherBranches []string `json:",omitempty"`
	// Repository is the directory on this machine that has the branches, or that a removal would fetch them to.
	Repository string `json:",omitempty"`
	// Base is the commit that the work started from. It is empty if the repository was begun in the sandbox.
	Base string `json:",omitempty"`

	// Commits counts the new commits on all the branches. It leaves out the one that a fetch makes of uncommitted files.
	Commits int
	// Files, Insertions and Deletions compare Branch with Base. They include the uncommitted files.
	Files, Insertions, Deletions int
	// Uncommitted counts the files that were changed, added or deleted and not committed.
	Uncommitted int
	// Unfinished is "merge", "rebase" or "cherry-pick" if the sandbox was in the middle of one.
	Unfinished string `json:",omitempty"`
	// Review lists the changed files that decide what runs outside the sandbox: harness.yaml, Dockerfiles and CI files.
	// Only a fetch fills it in.
	Review []string `json:",omitempty"`

	// SavedAt is when the work was put into the state directory.
	SavedAt time.Time `json:",omitzero"`
	// Problem is why the work could not be read or fetched. The figures may then be missing.
	Problem string `json:",omitempty"`
}

// Contents says what the work consists of, such as "2 commits and 1 uncommitted file in /workspace".
func (w Work) Contents() string {
	var parts []string
	if w.Commits > 0 {
		parts = append(parts, text.Count(w.Commits, "commit"))
	}
	if w.Uncommitted > 0 {
		parts = append(parts, text.Count(w.Uncommitted, "uncommitted file"))
	}
	if len(parts) == 0 {
		parts = []string{"work"}
	}
	if w.Path == "" {
		return strings.Join(parts, " and ")
	}
	return strings.Join(parts, " and ") + " in " + w.Path
}

// Branches lists Branch and OtherBranches.
func (w Work) Branches() []string {
	if w.Branch == "" {
		return w.OtherBranches
	}
	return append([]string{w.Branch}, w.OtherBranches...)
}

// String says what the work consists of, and where it is.
func (w Work) String() string {
	switch {
	case w.Problem != "":
		return fmt.Sprintf("%s: %s", w.Contents(), w.Problem)
	case w.State == WorkSaved:
		return fmt.Sprintf(`%s, saved for "docker harness work fetch %s"`, w.Contents(), w.Name)
	case w.State == WorkFetched && w.Repository == "":
		return w.Contents() + ", pushed to a remote"
	case w.State == WorkFetched:
		return fmt.Sprintf("%s, fetched to %s in %s", w.Contents(), strings.Join(w.Branches(), ", "), w.Repository)
	}
	return w.Contents() + ", unsaved"
}

// DescribeWork puts the work of a sandbox's repositories into one line. It is empty if there is none.
func DescribeWork(all []Work) string {
	parts := make([]string, len(all))
	for i, w := range all {
		parts[i] = w.String()
	}
	return strings.Join(parts, "; ")
}
