package workspace

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/sandbox"
)

func unreadable(s backend.Sandbox, found backend.Repositories, err error) sandbox.Work {
	c := capture{Work: sandbox.Work{State: sandbox.WorkUnsaved, Path: found.Checkout, Problem: "it cannot be read: " + text.ErrorOnOneLine(err)}}
	if c.Path == "" && len(found.GitDirs) > 0 {
		c.Path = strings.TrimSuffix(found.GitDirs[0], "/.git")
	}
	c.setSandbox(s)
	return c.Work
}

// WouldVanish is the reason to keep a sandbox with work in a CI job, with the way out.
func WouldVanish(s backend.Sandbox, contents string) error {
	if s.Node != "" {
		return fmt.Errorf(`its work (%s) would vanish with the disk of a job; a prune in your own checkout fetches it, and %s`, contents, toDiscard(s))
	}
	return fmt.Errorf(`its work (%s) would vanish with the disk of a CI job; push the branch that "work fetch %s" names, or %s`,
		contents, shellescape.Quote(s.Name), toDiscard(s))
}

func toDiscard(s backend.Sandbox) string {
	return fmt.Sprintf(`"sandboxes rm --discard-work %s" gives it up`, shellescape.Quote(s.Name))
}

func cannotSave(s backend.Sandbox, w sandbox.Work) error {
	if w.Path == "" {
		return fmt.Errorf("it may have unsaved work, but %s; the next removal tries again, and %s", w.Problem, toDiscard(s))
	}
	copyOut := "docker cp " + shellescape.Quote(s.ContainerName+":"+w.Path) + " ."
	switch {
	case s.Node != "":
		copyOut = "docker harness" + strings.TrimPrefix(copyOut, "docker")
	case s.IsolatedBy != "" && s.Running():
		// The engine would copy the image's files there, and not the sandbox's.
		copyOut = shellescape.QuoteCommand([]string{"docker", "exec", s.ContainerName, "tar", "-cC", w.Path, "."}) + " >work.tar"
	}
	return fmt.Errorf(`its work in %s cannot be saved, because %s; "%s" copies it out, and %s`, w.Path, w.Problem, copyOut, toDiscard(s))
}

// NotSaved is the reason to keep a sandbox that could not be read, with the way out.
func NotSaved(s backend.Sandbox, found backend.Repositories, err error) error {
	return cannotSave(s, unreadable(s, found, err))
}

// DescribePlanned says in words what a removal would do with the work that Foresee found.
func DescribePlanned(all []sandbox.Work) string {
	parts := make([]string, len(all))
	for i, w := range all {
		switch {
		case w.State != sandbox.WorkUnsaved || w.Problem != "":
			parts[i] = w.String()
		case w.Repository != "":
			parts[i] = fmt.Sprintf("%s, which would be fetched to %s in %s", w.Contents(), strings.Join(w.Branches(), ", "), w.Repository)
		default:
			parts[i] = w.Contents() + ", which would be saved in the state directory"
		}
	}
	return strings.Join(parts, "; ")
}

// DescribeDone says in words where a removal has put the work, and points out the files to review.
func DescribeDone(all []sandbox.Work) string {
	words := sandbox.DescribeWork(all)
	for _, w := range all {
		if len(w.Review) > 0 {
			words += "; review its changes to " + text.ShortList(w.Review)
		}
	}
	return words
}
