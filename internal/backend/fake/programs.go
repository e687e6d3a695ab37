package fake

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const exitNoSuchProgram = 127

// Run plays a command, and returns its exit code and how long it takes. It knows these programs:
// true, false, echo WORD..., cat, printenv NAME, sh -c 'echo $NAME' and sleep SECONDS.
// An empty command is true.
func Run(command, env []string, stdin io.Reader, stdout io.Writer) (exitCode int, takes time.Duration) {
	if len(command) == 0 {
		return 0, 0
	}
	args := strings.Join(command[1:], " ")
	switch command[0] {
	case "true":
	case "false":
		return 1, 0
	case "echo":
		fmt.Fprintln(stdout, args)
	case "cat":
		if stdin != nil {
			_, _ = io.Copy(stdout, stdin)
		}
	case "printenv", "sh":
		name := strings.TrimPrefix(args, "-c echo $")
		for _, variable := range slices.Backward(env) {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				fmt.Fprintln(stdout, value)
				return 0, 0
			}
		}
		return 1, 0
	case "sleep":
		takes, _ = time.ParseDuration(args + "s")
	default:
		return exitNoSuchProgram, 0
	}
	return 0, takes
}
