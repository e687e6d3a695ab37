package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

// Script is a shell script to run inside a container. Its data goes in Args or Stdin, never in its text.
type Script struct {
	Text  string
	Args  []string
	User  string
	Stdin io.Reader
	// Stdout and Stderr may be nil.
	Stdout, Stderr io.Writer
}

// Run runs the script until it or ctx ends, and returns its exit code. Without a shell, that is 126 or 127.
func (s Script) Run(ctx context.Context, api client.APIClient, id string) (int, error) {
	exec, err := CallOn(ctx, api.ExecCreate, id, client.ExecCreateOptions{
		Cmd: append([]string{"sh", "-c", s.Text, "sh"}, s.Args...), User: s.User, WorkingDir: "/", Env: []string{"LC_ALL=C"},
		AttachStdin: s.Stdin != nil, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	stream, err := hijack(ctx, func(ctx context.Context) (client.ExecAttachResult, error) {
		return api.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
	}, func(late client.ExecAttachResult) { late.Close() })
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	if s.Stdin != nil {
		go func() {
			_, _ = io.Copy(stream.Conn, s.Stdin)
			_ = stream.CloseWrite()
		}()
	}
	_, err = stdcopy.StdCopy(orDiscard(s.Stdout), orDiscard(s.Stderr), stream.Reader)
	for err == nil {
		var state client.ExecInspectResult
		if state, err = CallOn(ctx, api.ExecInspect, exec.ID, client.ExecInspectOptions{}); err == nil && !state.Running {
			return state.ExitCode, nil
		} else if err == nil {
			err = Sleep(ctx, 5*time.Millisecond)
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return 0, err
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
		return 0, errors.New("a script in it printed over 32 MiB")
	}
	return b.buffer.Write(p)
}

func (b *boundedBuffer) String() string { return b.buffer.String() }
