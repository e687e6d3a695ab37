package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/cli/cli"
	"github.com/moby/moby/client"
	"github.com/spf13/pflag"

	"github.com/docker-harness/docker-harness/prune"
)

const (
	exitFailed      = 1
	exitCannotStart = 2
	exitUsage       = 125
	exitInterrupted = 130
)

// errReported ends a command whose failures have already been printed.
var errReported = cli.StatusError{StatusCode: exitFailed}

func withCode(code int, err error) error {
	if _, has := errors.AsType[cli.StatusError](err); err == nil || has {
		return err
	}
	return cli.StatusError{StatusCode: code, Cause: err}
}

// cannotStart is for what goes wrong before anything has been changed.
func cannotStart(err error) error { return withCode(exitCannotStart, err) }

func badUsage(format string, args ...any) error {
	return withCode(exitUsage, fmt.Errorf(format, args...))
}

// explain turns a command's error into an exit code and a message.
func explain(err error) (code int, message string) {
	if err == nil {
		return 0, ""
	}
	// cobra returns the errors of flags that come before a subcommand without asking flagError.
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return exitUsage, fmt.Sprintf("--%s: %v", invalid.GetFlag().Name, invalid.Unwrap())
	}
	code = exitFailed
	if _, unknownFlag := errors.AsType[*pflag.NotExistError](err); unknownFlag {
		code = exitUsage
	}
	if status, ok := errors.AsType[cli.StatusError](err); ok {
		code = status.StatusCode
	}
	// Which request was the first to find no engine is of no interest.
	if cause := err; client.IsErrConnectionFailed(err) && code != exitFailed {
		for ; client.IsErrConnectionFailed(cause); cause = errors.Unwrap(cause) {
			err = cause
		}
		return code, err.Error() + "\nTo find out how to fix this, run: docker harness doctor"
	}
	return code, err.Error()
}

func interruptedOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return cli.StatusError{StatusCode: exitInterrupted}
	}
	return err
}

func failuresAmong(items []prune.Item) error {
	if slices.ContainsFunc(items, func(i prune.Item) bool { return i.Action == prune.Failed }) {
		return errReported
	}
	return nil
}
