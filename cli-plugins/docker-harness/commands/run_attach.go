package commands

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/docker/cli/cli"
	clicontainer "github.com/docker/cli/cli/command/container"
	"github.com/docker/cli/cli/streams"
	"github.com/moby/moby/client"
	"github.com/moby/term"

	"github.com/docker-harness/docker-harness/images"
	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// The codes that docker run gives for its own failures.
const (
	exitRunFailed     = 125
	exitCannotExecute = 126
	exitNoSuchCommand = 127
)

// What a shell reports for a command that was ended by SIGHUP, and by SIGPIPE.
const (
	exitHungUp     = 129
	exitBrokenPipe = 141
)

// withRunExitCode gives the plugin's own errors the codes that docker run uses,
// so that a script can tell them from the exit code of the command in the sandbox.
func withRunExitCode(err error) error {
	status, isStatus := errors.AsType[cli.StatusError](err)
	if err == nil || isStatus && (status.Error() == "" || status.StatusCode == sandbox.ExitTimedOut) {
		return err
	}
	if errors.Is(err, sandbox.ErrTimedOut) {
		return cli.StatusError{StatusCode: sandbox.ExitTimedOut, Cause: err}
	}
	code := exitRunFailed
	_, inBuild := errors.AsType[images.BuildError](err)
	_, cause, isExec := strings.Cut(err.Error(), "exec: ")
	// The output of a build, a setup or a service may have the same words.
	if isExec && !inBuild && !errors.Is(err, sandbox.ErrSetupFailed) && !errors.Is(err, sandbox.ErrServiceFailed) {
		code = exitCannotExecute
		if strings.Contains(cause, "not found") || strings.Contains(cause, "no such file") {
			code = exitNoSuchCommand
		}
	}
	return cli.StatusError{StatusCode: code, Cause: err}
}

// withTimeoutCode replaces the exit code of a command that timed out, which may have been 0.
// A command that was stopped for its disk limit does not count as a success either.
func withTimeoutCode(s sandbox.Sandbox, exit error) error {
	if s.TimedOut {
		return cli.StatusError{StatusCode: sandbox.ExitTimedOut}
	}
	if s.OverDiskLimit && exit == nil {
		return cli.StatusError{StatusCode: exitRunFailed}
	}
	return exit
}

// outlivesTerminal reports whether a person can return to the sandbox, so that it should run on if its terminal is closed.
func outlivesTerminal(s backend.Streams) bool { return s.Terminal && s.OpenStdin }

// terminalClosed also asks the terminal, because the signal may have reached only the docker process so far.
// It cannot ask the standard input, which docker/cli closes whenever an attachment ends.
func (a *app) terminalClosed() bool {
	isGone := func(out *streams.Out) bool { return out.IsTerminal() && !term.IsTerminal(out.FD()) }
	return errors.Is(context.Cause(a.signals), errHangUp) || isGone(a.Out()) || isGone(a.Err())
}

// startAttached starts a container with docker/cli's own handling of the terminal, stdin and signals.
// It returns when the container has ended or the user has detached. With mayRunOn, a closed terminal detaches too.
func (a *app) startAttached(ctx context.Context, api client.APIClient, id string, s backend.Streams, mayRunOn bool) error {
	if a.cluster != nil {
		return a.startAttachedToPod(ctx, id, s, mayRunOn)
	}
	// Cancelling RunStart would abandon the container, so an interruption is passed to the container instead.
	attached, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	defer context.AfterFunc(ctx, func() {
		// Without a terminal, RunStart forwards a signal itself.
		// If only the docker process got the signal, it closes its connection to the plugin instead.
		const signalDelay = 200 * time.Millisecond
		switch {
		case parallel.Sleep(attached, signalDelay) != nil:
		case mayRunOn && a.terminalClosed():
			done()
		case s.Terminal || a.signals.Err() == nil:
			_ = a.terminate(attached, api, id)
		}
	})()
	return clicontainer.RunStart(attached, a.cliForTerminal(), &clicontainer.StartOptions{
		Attach: true, OpenStdin: s.OpenStdin, Containers: []string{id},
	})
}

// terminate stops a container when a signal cannot be forwarded to it. Unlike "sandboxes stop", it writes no mark.
func (a *app) terminate(ctx context.Context, api client.APIClient, id string) error {
	if a.cluster != nil {
		return a.stopPod(ctx, id)
	}
	_, err := engine.CallOn(engine.Slow(ctx), api.ContainerStop, id, client.ContainerStopOptions{})
	return err
}
