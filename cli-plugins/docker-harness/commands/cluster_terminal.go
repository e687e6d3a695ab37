package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docker/cli/cli"
	"github.com/moby/term"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/parallel"
	"github.com/docker-harness/docker-harness/sandbox"
)

// podAttachment says how a person is connected to a pod's command.
type podAttachment struct {
	backend.Streams

	start bool
	// detachKeys are written as for docker attach. If they are empty, they are Ctrl-P Ctrl-Q.
	detachKeys string
}

// attachToPod returns when the command has ended, when the person has detached, or when ctx ends.
func (a *app) attachToPod(ctx context.Context, id string, how podAttachment) error {
	ctx, detach := context.WithCancelCause(ctx)
	defer detach(nil)
	attachment := backend.Attachment{Stdout: a.Out(), Stderr: a.Err(), Start: how.start}
	if how.OpenStdin {
		attachment.Stdin = a.In()
	}
	if how.Terminal && how.OpenStdin {
		keys, err := term.ToBytes(cmp.Or(how.detachKeys, a.ConfigFile().DetachKeys, "ctrl-p,ctrl-q"))
		if err != nil {
			return fmt.Errorf("--detach-keys: %w", err)
		}
		attachment.Stdin = detachingReader{term.NewEscapeProxy(a.In(), keys), detach}
	}
	if how.Terminal {
		sizes, restore, err := a.lendTerminal(ctx, how.OpenStdin)
		if err != nil {
			return err
		}
		defer restore()
		attachment.Terminal = sizes
	}
	code, err := a.cluster.Attach(ctx, id, attachment)
	if _, detached := errors.AsType[term.EscapeError](context.Cause(ctx)); detached {
		return nil
	}
	if err == nil && code != 0 {
		return cli.StatusError{StatusCode: code}
	}
	return err
}

// detachingReader ends an attachment at the detach keys.
type detachingReader struct {
	from   io.Reader
	detach context.CancelCauseFunc
}

func (r detachingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if _, detached := errors.AsType[term.EscapeError](err); detached {
		r.detach(err)
	}
	return n, err
}

// resizeInterval is how often the terminal's size is read. Windows has no signal for a change.
const resizeInterval = 200 * time.Millisecond

// lendTerminal gives the terminal to a command in a pod, until restore is called.
func (a *app) lendTerminal(ctx context.Context, withInput bool) (_ backend.Terminal, restore func(), _ error) {
	if withInput {
		if err := errors.Join(a.In().SetRawTerminal(), a.Out().SetRawTerminal()); err != nil {
			return nil, nil, err
		}
	}
	ctx, stop := context.WithCancel(ctx)
	sizes := make(chan backend.TerminalSize)
	go func() {
		defer close(sizes)
		for last := (backend.TerminalSize{}); ctx.Err() == nil; _ = parallel.Sleep(ctx, resizeInterval) {
			rows, columns := a.Out().GetTtySize()
			if size := (backend.TerminalSize{Rows: uint16(rows), Columns: uint16(columns)}); size != last { //nolint:gosec // They were 16 bits.
				select {
				case sizes <- size:
					last = size
				case <-ctx.Done():
				}
			}
		}
	}()
	return sizes, func() { stop(); a.In().RestoreTerminal(); a.Out().RestoreTerminal() }, nil
}

// startAttachedToPod is startAttached on a cluster.
func (a *app) startAttachedToPod(ctx context.Context, id string, s backend.Streams, mayRunOn bool) error {
	// Cancelling the attachment would abandon the command, so an interruption is passed to the command instead.
	attached, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	defer context.AfterFunc(ctx, func() {
		switch {
		case mayRunOn && a.terminalClosed():
			done()
		case errors.Is(context.Cause(a.signals), errCtrlC) && a.cluster.Signal(attached, id, "INT") == nil &&
			parallel.Sleep(attached, interruptGrace) != nil:
		case a.stopPod(attached, id) != nil:
			done()
		}
	})()
	err := a.attachToPod(attached, id, podAttachment{Streams: s, start: true})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// interruptGrace is how long a command may take to end after Ctrl-C, before it is stopped.
const interruptGrace = 3 * time.Second

func (a *app) stopPod(ctx context.Context, id string) error {
	return a.cluster.Stop(ctx, backend.Sandbox{Sandbox: sandbox.Sandbox{ID: id}})
}

// returnToPod is attachToRunning on a cluster. Ctrl-C in a sandbox that has no terminal is passed on if passSignals is set.
func (a *app) returnToPod(ctx context.Context, s sandbox.Sandbox, how podAttachment, passSignals bool) error {
	pod, err := a.cluster.Inspect(ctx, backend.Sandbox{Sandbox: s}, backend.InspectOptions{})
	if err != nil {
		return err
	}
	how.Terminal, how.OpenStdin = pod.Terminal, how.OpenStdin && pod.OpenStdin
	if err := a.In().CheckTty(how.OpenStdin, how.Terminal); err != nil {
		return err
	}
	if how.start {
		return a.startAttachedToPod(ctx, s.ID, how.Streams, outlivesTerminal(how.Streams))
	}
	err = a.attachToPod(ctx, s.ID, how)
	if passSignals && errors.Is(context.Cause(a.signals), errCtrlC) {
		a.warn(a.cluster.Signal(context.WithoutCancel(ctx), s.ID, "INT"))
	}
	return err
}

// execInPod is execAsDocker on a cluster.
func (a *app) execInPod(ctx context.Context, id, user string, env []string, o execOptions) (exitCode int, err error) {
	exec := backend.Exec{Command: o.Command, Env: env, User: user, WorkingDir: o.WorkingDir, Detached: o.detach}
	if o.detach {
		return a.cluster.Exec(ctx, id, exec)
	}
	if err := a.In().CheckTty(o.openStdin, o.terminal); err != nil {
		return 0, err
	}
	exec.Stdin, exec.Stdout = o.Stdin, a.Out()
	return a.execOnTerminal(ctx, id, exec, o.openStdin)
}

func (a *app) execOnTerminal(ctx context.Context, id string, exec backend.Exec, withInput bool) (exitCode int, _ error) {
	sizes, restore, err := a.lendTerminal(ctx, withInput)
	if err != nil {
		return 0, err
	}
	defer restore()
	exec.Terminal = sizes
	return a.cluster.Exec(ctx, id, exec)
}

func (a *app) shellInStoppedPod(ctx context.Context, id string, command []string, terminal bool) (err error) {
	exec := backend.Exec{Command: command, Stdin: a.In(), Stdout: a.Out(), Stderr: a.Err(), EvenIfStopped: true}
	var code int
	if terminal {
		code, err = a.execOnTerminal(ctx, id, exec, true)
	} else {
		code, err = a.cluster.Exec(ctx, id, exec)
	}
	switch {
	case err != nil:
		return interruptedOr(ctx, err)
	case code != 0:
		return cli.StatusError{StatusCode: code}
	}
	return nil
}
