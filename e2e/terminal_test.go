package e2e

import (
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/creack/pty"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/poll"
)

// terminal is a command that runs in a pseudo-terminal, so that a test can type and read as a person would.
type terminal struct {
	p       *project
	file    *os.File
	cmd     *exec.Cmd
	output  buffer
	drained chan struct{}
	wait    func() result
}

func (p *project) terminal(args ...string) *terminal {
	p.t.Helper()
	return p.inTerminal(p.command("docker", append([]string{"harness"}, args...)...))
}

func (p *project) inTerminal(cmd *exec.Cmd) *terminal {
	p.t.Helper()
	term := &terminal{p: p, cmd: cmd}
	var err error
	term.file, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 40, Cols: 160})
	assert.NilError(p.t, err)
	term.drained = make(chan struct{})
	go func() {
		defer close(term.drained)
		_, _ = io.Copy(&term.output, term.file)
	}()
	term.wait = sync.OnceValue(func() result {
		code := waitForExit(p.t, cmd, deadlineOf(p.t).wait, term.output.String, func() {
			_ = cmd.Wait()
			<-term.drained
		})
		return result{t: p.t, command: cmd.String(), stdout: term.output.String(), code: code}
	})
	p.t.Cleanup(func() {
		_ = term.cmd.Process.Kill()
		_ = term.file.Close()
	})
	return term
}

func (t *terminal) await(phrase string) *terminal {
	t.p.t.Helper()
	eventually(t.p.t, func() poll.Result {
		select {
		case <-t.drained:
			assert.Assert(t.p.t, is.Contains(t.output.String(), phrase), "it has ended")
		default:
		}
		return poll.Compare(is.Contains(t.output.String(), phrase))
	})
	return t
}

func (t *terminal) send(keys string) *terminal {
	t.p.t.Helper()
	_, err := t.file.WriteString(keys)
	assert.NilError(t.p.t, err)
	return t
}
