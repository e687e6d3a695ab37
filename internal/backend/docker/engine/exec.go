package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

// Script is a shell script to run inside a container. Pass data in Args or Stdin, so that it needs no quoting.
type Script struct {
	Text  string
	Args  []string
	User  string
	Stdin io.Reader
	// Stdout and Stderr may be nil.
	Stdout, Stderr io.Writer
}

// Run runs the script until it exits or ctx ends, and returns its exit code. Without a shell, the code is 126 or 127.
func (s Script) Run(ctx context.Context, api client.APIClient, id string) (int, error) {
	options := client.ExecCreateOptions{
		Cmd:  append([]string{"sh", "-c", s.Text, "sh"}, s.Args...),
		User: s.User, WorkingDir: "/", Env: []string{"LC_ALL=C"},
	}
	return Exec(ctx, api, id, options, s.Stdin, s.Stdout, s.Stderr)
}

// Exec runs a command in a container until it exits or ctx ends, and returns its exit code. Each stream may be nil.
func Exec(
	ctx context.Context, api client.APIClient, id string, options client.ExecCreateOptions,
	stdin io.Reader, stdout, stderr io.Writer,
) (int, error) {
	options.AttachStdin, options.AttachStdout, options.AttachStderr = stdin != nil, true, true
	exec, err := CallOn(ctx, api.ExecCreate, id, options)
	if err != nil {
		return 0, err
	}
	stream, err := Hijack(ctx, func(ctx context.Context) (client.ExecAttachResult, error) {
		return api.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
	}, func(late client.ExecAttachResult) { late.Close() })
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if stdin != nil {
		go func() {
			_, _ = io.Copy(stream.Conn, stdin)
			_ = stream.CloseWrite()
		}()
	}
	code := 0
	if _, err = stdcopy.StdCopy(orDiscard(stdout), orDiscard(stderr), stream.Reader); err == nil {
		code, err = waitForExitCode(ctx, api, exec.ID)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return code, err
}

var errStillRunning = errors.New("the exec is still running")

// waitForExitCode polls, because an exec's output can end before the engine has recorded its exit.
func waitForExitCode(ctx context.Context, api client.APIClient, id string) (int, error) {
	return backoff.Retry(ctx, func() (int, error) {
		state, err := CallOn(ctx, api.ExecInspect, id, client.ExecInspectOptions{})
		switch {
		case err != nil:
			return 0, backoff.Permanent(err)
		case state.Running:
			return 0, errStillRunning
		}
		return state.ExitCode, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(5*time.Millisecond)), backoff.WithMaxElapsedTime(0))
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// Output runs a short script under the deadline of a request, and returns what it printed.
func (s Script) Output(ctx context.Context, api client.APIClient, id string) (string, error) {
	return Do(ctx, func(ctx context.Context) (string, error) {
		var out boundedBuffer
		s.Stdout = &out
		code, err := s.Run(ctx, api, id)
		switch {
		case err != nil:
			return "", err
		case code == 126 || code == 127:
			return "", ErrNoShell
		case code != 0:
			return "", fmt.Errorf("a script in it exited with code %d: %.200s", code, strings.TrimSpace(out.String()))
		}
		return out.String(), nil
	})
}

// ErrNoShell is the error of a container in which a script cannot run.
var ErrNoShell = errors.New("its image lacks a shell or a basic tool")

// boundedBuffer keeps a container from filling the client's memory.
type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > 32<<20 {
		return 0, errors.New("a script in it printed more than 32 MiB")
	}
	return b.buffer.Write(p)
}

func (b *boundedBuffer) String() string { return b.buffer.String() }
