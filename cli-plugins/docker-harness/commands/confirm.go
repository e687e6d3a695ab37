package commands

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// consent is the flags of a command that destroys things.
type consent struct {
	force  bool
	dryRun bool
}

func (c *consent) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&c.force, "force", "f", false, "Do not ask for confirmation")
	flags.BoolVar(&c.dryRun, "dry-run", false, "Show what would be removed, and change nothing")
}

// given reports whether the command may act without showing its plan first.
func (c consent) given() bool { return c.force && !c.dryRun }

// asks reports whether there is someone to put the question to.
func (c consent) asks(a *app) bool { return !c.force && !c.dryRun && a.In().IsTerminal() }

// dryRunNote says why nothing was changed.
func (c consent) dryRunNote() string {
	if c.dryRun {
		return "This was a dry run: nothing was changed."
	}
	return "This was a dry run: nothing was changed, because there is no terminal to ask for confirmation. " +
		"Use -f to go ahead."
}

// confirm asks a question and reports whether the answer is yes. Any other answer, or an interruption, means no.
func (a *app) confirm(ctx context.Context, question string) bool {
	fmt.Fprintf(a.Err(), "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.Err())
		return false
	case word := <-answer:
		return word == "y" || word == "yes"
	}
}
