package registry

import (
	"context"
	"fmt"
	"strings"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// Place is somewhere to run a tool. Its String fits into a sentence, as in "on this machine".
type Place interface {
	fmt.Stringer
	// run returns what the command printed on both of its streams.
	run(context.Context, command) (string, error)
}

// command runs in an empty directory, and never in the project's. There, a repository's files could make the tool or
// its version manager download a program, run one, or write to any file.
type command struct {
	args, env []string
	// files are put into that directory first. The keys are their names.
	files map[string]string
}

var anyURL = lazy.Regexp(`\S*(://|@)\S*`)

// failed quotes the start of a tool's complaint, without anything that looks like a URL, which may have a password in it.
func failed(status, output string) error {
	complaint := strings.Join(strings.Fields(anyURL().ReplaceAllString(output, "(an address)")), " ")
	return fmt.Errorf("it failed with %s: %.300s", status, complaint)
}
