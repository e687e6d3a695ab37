package dockertest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// Exec is a command that was started in a container. The options hold its Cmd, User, Env and WorkingDir.
type Exec struct {
	client.ExecCreateOptions

	ContainerID    string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

type execRecord struct {
	client.ExecInspectResult

	options   client.ExecCreateOptions
	container *containerRecord
}

// OnExec sets the function that plays the command of every exec and returns its exit code.
// Without it, every exec exits with code 127, as in an image that lacks the program.
func (e *Engine) OnExec(play func(Exec) int) {
	defer e.lock()()
	e.onExec = play
}

// AddExec adds an exec to a running container and returns its ID. It runs until EndExec, or until the container exits.
func (e *Engine) AddExec(ref string, command ...string) string {
	defer e.lock()()
	if len(command) == 0 {
		command = []string{"sh"}
	}
	exec := must(e.createExec(must(e.findContainer(ref)), client.ExecCreateOptions{Cmd: command}))
	e.beginExec(exec)
	return exec.ID
}

// EndExec makes an exec exit with a code.
func (e *Engine) EndExec(id string, code int) {
	defer e.lock()()
	e.endExec(must(e.findExec(id)), code)
}

func (e *Engine) findExec(id string) (*execRecord, error) {
	if exec := e.execs[id]; exec != nil && !exec.container.removed {
		return exec, nil
	}
	return nil, NotFound("No such exec instance: " + id)
}

func (e *Engine) createExec(c *containerRecord, options client.ExecCreateOptions) (*execRecord, error) {
	switch {
	case !c.State.Running:
		return nil, notRunning(c)
	case c.State.Paused:
		return nil, Conflict("Container " + c.name() + " is paused, unpause the container before exec")
	case len(options.Cmd) == 0:
		return nil, refuse(errdefs.ErrInvalidArgument, "No exec command specified")
	}
	exec := &execRecord{options: clone(options), container: c}
	exec.ID, exec.ContainerID = e.newID(), c.ID
	e.execs[exec.ID] = exec
	c.ExecIDs = append(c.ExecIDs, exec.ID)
	return exec, nil
}

func (e *Engine) beginExec(exec *execRecord) {
	exec.Running, exec.PID = true, 2000+len(e.execs)
	action := events.ActionExecStart + events.Action(": "+strings.Join(exec.options.Cmd, " "))
	e.emitContainer(exec.container, action, map[string]string{"execID": exec.ID})
}

func (e *Engine) endExec(exec *execRecord, code int) {
	if exec == nil || !exec.Running {
		return
	}
	exec.Running, exec.ExitCode = false, code
	c := exec.container
	c.ExecIDs = slices.DeleteFunc(c.ExecIDs, func(id string) bool { return id == exec.ID })
	e.emitContainer(c, events.ActionExecDie, map[string]string{"execID": exec.ID, "exitCode": strconv.Itoa(code)})
}

// ExecCreate implements client.APIClient.
func (e *Engine) ExecCreate(ctx context.Context, ref string, options client.ExecCreateOptions) (client.ExecCreateResult, error) {
	return onContainer(ctx, e, "ExecCreate", ref, func(c *containerRecord) (client.ExecCreateResult, error) {
		exec, err := e.createExec(c, options)
		if err != nil {
			return client.ExecCreateResult{}, err
		}
		return client.ExecCreateResult{ID: exec.ID}, nil
	})
}

// ExecInspect implements client.APIClient.
func (e *Engine) ExecInspect(ctx context.Context, id string, _ client.ExecInspectOptions) (client.ExecInspectResult, error) {
	return request(ctx, e, "ExecInspect", id, func() (client.ExecInspectResult, error) {
		exec, err := e.findExec(id)
		if err != nil {
			return client.ExecInspectResult{}, err
		}
		return exec.ExecInspectResult, nil
	})
}

// ExecAttach implements client.APIClient. It runs the function from OnExec in a new goroutine.
func (e *Engine) ExecAttach(ctx context.Context, id string, _ client.ExecAttachOptions) (client.ExecAttachResult, error) {
	return request(ctx, e, "ExecAttach", id, func() (client.ExecAttachResult, error) {
		exec, err := e.findExec(id)
		if err != nil {
			return client.ExecAttachResult{}, err
		}
		if !exec.container.State.Running {
			return client.ExecAttachResult{}, notRunning(exec.container)
		}
		e.beginExec(exec)
		clientOutput, output := net.Pipe()
		clientInput, input := net.Pipe()
		go e.playExec(exec, e.onExec, input, output)
		conn := execConn{Conn: clientOutput, input: clientInput}
		return client.ExecAttachResult{HijackedResponse: client.NewHijackedResponse(conn, "")}, nil
	})
}

func (e *Engine) playExec(exec *execRecord, play func(Exec) int, input, output net.Conn) {
	defer output.Close()
	defer input.Close()
	command := Exec{
		ExecCreateOptions: exec.options, ContainerID: exec.ContainerID, Stdin: strings.NewReader(""),
		Stdout: streamWriter(output, stdcopy.Stdout, exec.options.TTY),
		Stderr: streamWriter(output, stdcopy.Stderr, exec.options.TTY),
	}
	if exec.options.AttachStdin {
		command.Stdin = input
	}
	code := 127
	if play != nil {
		code = play(command)
	}
	defer e.lock()()
	e.endExec(exec, code)
}

// execConn has a pipe for each direction, because a single net.Pipe cannot be half closed.
type execConn struct {
	net.Conn

	input net.Conn
}

func (c execConn) Write(p []byte) (int, error) { return c.input.Write(p) }
func (c execConn) CloseWrite() error           { return c.input.Close() }
func (c execConn) Close() error                { return errors.Join(c.input.Close(), c.Conn.Close()) }

// Dialer returns connections that answer one HTTP request, GET /exec/ID/json.
// That is the only way to read an exec's command, which the client's ExecInspect leaves out.
func (e *Engine) Dialer() func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		return request(ctx, e, "Dialer", "", func() (net.Conn, error) {
			clientEnd, engineEnd := net.Pipe()
			go e.serveExecInspect(engineEnd)
			return clientEnd, nil
		})
	}
}

func (e *Engine) serveExecInspect(conn net.Conn) {
	defer conn.Close()
	incoming, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	response := http.Response{ProtoMajor: 1, ProtoMinor: 1, StatusCode: http.StatusNotFound}
	e.mutex.Lock()
	if exec, err := e.findExec(path.Base(path.Dir(incoming.URL.Path))); err == nil {
		process := &container.ExecProcessConfig{Entrypoint: exec.options.Cmd[0], Arguments: exec.options.Cmd[1:]}
		body := must(json.Marshal(container.ExecInspectResponse{ID: exec.ID, Running: exec.Running, ProcessConfig: process}))
		response.StatusCode, response.Body = http.StatusOK, io.NopCloser(bytes.NewReader(body))
	}
	e.mutex.Unlock()
	_ = response.Write(conn)
}
