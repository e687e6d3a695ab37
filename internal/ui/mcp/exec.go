package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	defaultTimeout = 2 * time.Minute
	longestWait    = 24 * time.Hour
	// maxCommandBytes is below the kernel's limit for one argument.
	maxCommandBytes = 100 << 10
)

type execInput struct {
	Sandbox    string  `json:"sandbox" jsonschema:"The name that create_sandbox returned."`
	Command    string  `json:"command" jsonschema:"A shell line, or a script of several lines."`
	Timeout    float64 `json:"timeout_seconds,omitempty" jsonschema:"End the command after this long, at most 86400. Without it, or with 0, that is 120, or no limit in the background."`
	Background bool    `json:"background,omitempty" jsonschema:"Return at once with a number for read_output and cancel_command. Use it for servers, and for anything that takes more than a minute."`
}

func secondsOf(name string, seconds float64) (time.Duration, error) {
	if seconds < 0 || seconds > longestWait.Seconds() {
		return 0, fmt.Errorf("%s must be between 0 and %.0f", name, longestWait.Seconds())
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func (input execInput) check() error {
	switch {
	case strings.TrimSpace(input.Command) == "":
		return errors.New("the command is empty")
	case strings.ContainsRune(input.Command, 0):
		return errors.New("the command has a NUL character, which no shell can read")
	case len(input.Command) > maxCommandBytes:
		return fmt.Errorf("the command is longer than %s: put it into a file with write_file, and run that", units.Memory(maxCommandBytes))
	}
	return nil
}

func (s *Server) exec(ctx context.Context, input execInput) (answer, error) {
	b, findErr := s.owned.find(input.Sandbox)
	timeout, timeoutErr := secondsOf("timeout_seconds", input.Timeout)
	if err := cmp.Or(findErr, timeoutErr, input.check()); err != nil {
		return nil, err
	}
	if !input.Background {
		timeout = cmp.Or(timeout, defaultTimeout)
	}
	c, err := b.startCommand(input.Command, timeout, input.Background)
	if err != nil {
		return nil, err
	}
	if input.Background {
		return answer{fmt.Sprintf("Command %d is running in the background. read_output returns what it prints.", c.number)}, nil
	}
	defer context.AfterFunc(ctx, c.cancel)()
	<-c.ended
	return b.report(ctx, c)
}

type outputInput struct {
	Sandbox string  `json:"sandbox" jsonschema:"The name that create_sandbox returned."`
	Number  int     `json:"command_number" jsonschema:"The number that exec returned."`
	Wait    float64 `json:"wait_seconds,omitempty" jsonschema:"Wait up to this long for the command to end."`
}

func (s *Server) findCommand(name string, number int) (*box, *command, error) {
	b, err := s.owned.find(name)
	if err != nil {
		return nil, nil, err
	}
	c, err := b.commands.find(number)
	return b, c, err
}

func (s *Server) readOutput(ctx context.Context, input outputInput) (answer, error) {
	b, c, findErr := s.findCommand(input.Sandbox, input.Number)
	wait, waitErr := secondsOf("wait_seconds", input.Wait)
	if err := cmp.Or(findErr, waitErr); err != nil {
		return nil, err
	}
	select {
	case <-c.ended:
	case <-time.After(wait):
	case <-ctx.Done():
		// Nobody would get the output, so it stays for the next call.
		return nil, context.Cause(ctx)
	}
	return b.report(ctx, c)
}

type cancelInput struct {
	Sandbox string `json:"sandbox" jsonschema:"The name that create_sandbox returned."`
	Number  int    `json:"command_number" jsonschema:"The number that exec returned."`
}

func (s *Server) cancelCommand(ctx context.Context, input cancelInput) (answer, error) {
	b, c, err := s.findCommand(input.Sandbox, input.Number)
	if err != nil {
		return nil, err
	}
	c.cancel()
	<-c.ended
	return b.report(ctx, c)
}

// report says how a command is doing. The server's own words come first, so that no output can pass for them.
func (b *box) report(ctx context.Context, c *command) (answer, error) {
	var status string
	var failure error
	ended := c.hasEnded()
	if ended {
		b.commands.forget(c)
	}
	switch {
	case !ended:
		status = fmt.Sprintf("Command %d is still running.", c.number)
	case errors.Is(c.err, sandbox.ErrTimedOut):
		status, failure = fmt.Sprintf("Exit code: %d\nTimeout: %v, and was ended.", c.exitCode, c.err), errAnswered
	case errors.Is(c.err, context.Canceled):
		status = "The command was cancelled."
	case c.err != nil:
		status, failure = shorten(cmp.Or(b.explainNotRunning(ctx), c.err).Error(), maxErrorBytes), errAnswered
	default:
		status = fmt.Sprintf("Exit code: %d", c.exitCode)
	}
	wasKilled := ended && c.err == nil && c.exitCode == backend.ExitKilled
	lines := append([]string{status}, b.newTroubles(ctx, wasKilled)...)
	if output, _ := c.output.take(); output != "" {
		lines = append(lines, "Output:", output)
	} else if failure == nil {
		lines = append(lines, "There is no output.")
	}
	return answer{strings.Join(lines, "\n")}, failure
}
