package commands

import (
	"fmt"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/prune"
)

// notef writes a line for people, on stderr.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.Err(), text.Line(fmt.Sprintf(format, args...)))
}

// printf writes a line of the result, on stdout.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.Out(), text.Line(fmt.Sprintf(format, args...)))
}

func (a *app) notes(notes []string) {
	for _, note := range notes {
		a.notef("Note: %s", note)
	}
}

// warn reports a failure that must not take the place of the command's own exit code.
func (a *app) warn(err error) {
	if err != nil {
		a.notef("Warning: %s", text.Joined(err))
	}
}

// printTotal writes a last line, which is part of the result for people and a note for programs.
func (a *app) printTotal(format output.Options, total string) {
	if format.ForPeople() {
		a.printf("%s", total)
	} else {
		a.notef("%s", total)
	}
}

// known is blank for a figure that is not known.
func known[T any](figure *T, format func(T) string) string {
	if figure == nil {
		return ""
	}
	return format(*figure)
}

// printActed prints each name as docker stop does, and each failure as an error.
func (a *app) printActed(expected prune.Action, items []prune.Item, err error) error {
	if err != nil {
		return cannotStart(err)
	}
	for _, item := range items {
		if item.Action == prune.Failed || item.Action == prune.Keep {
			a.notef("%s: %s", item.Name, item.Reason)
			continue
		}
		if a.printf("%s", item.Name); item.Action != expected {
			a.notef("%s was %s: %s", item.Name, item.Action, item.Reason)
		} else if item.Paused {
			a.notef("%s: %s", item.Name, item.Reason)
		}
	}
	return failuresAmong(items)
}

// printEach is printActed for work that gives each sandbox an error or none.
func (a *app) printEach(sandboxes []sandbox.Sandbox, failures []error) (err error) {
	for i, s := range sandboxes {
		if failures[i] == nil {
			a.printf("%s", s.Name)
		} else {
			a.notef("%s: %s", s.Name, text.Joined(failures[i]))
			err = errReported
		}
	}
	return err
}
