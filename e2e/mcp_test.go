package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

// toolArguments are a JSON object.
type toolArguments = map[string]any

// mcpServer is "docker harness mcp" with a client connected to it.
type mcpServer struct {
	*sdk.ClientSession

	p   *project
	cmd *exec.Cmd
}

func (p *project) connectTo(cmd *exec.Cmd) mcpServer {
	p.t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(
		p.t.Context(), &sdk.CommandTransport{Command: cmd, TerminateDuration: deadlineOf(p.t).wait}, nil)
	assert.NilError(p.t, err)
	p.t.Cleanup(func() { _ = session.Close() })
	return mcpServer{session, p, cmd}
}

func (p *project) mcp(flags ...string) mcpServer {
	p.t.Helper()
	return p.connectTo(p.command("docker", append([]string{"harness", "mcp"}, flags...)...))
}

// call returns a tool's result as that of a command, which has the exit code 1 if the result is an error.
func (s mcpServer) call(tool, short string, args toolArguments) result {
	s.p.t.Helper()
	args[map[bool]string{true: "name", false: "sandbox"}[tool == "create_sandbox"]] = s.p.container(short)
	answered, err := s.CallTool(s.p.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: args})
	assert.NilError(s.p.t, err)
	r := result{t: s.p.t, command: tool}
	for _, part := range answered.Content {
		r.stdout += part.(*sdk.TextContent).Text
	}
	if answered.IsError {
		r.code = 1
	}
	return r
}

func (s mcpServer) create(short string) result {
	s.p.t.Helper()
	return s.call("create_sandbox", short, toolArguments{}).exits(0)
}

func (s mcpServer) exec(short, command string) result {
	s.p.t.Helper()
	return s.call("exec", short, toolArguments{"command": command})
}

func TestAnAgentOnTheHostHandsWorkToASandbox(t *testing.T) {
	p := parallel(t).withRepository("workspace: clone", "user: '1234:1234'", "command: ['false']")
	p.write("harness.yaml", p.read("harness.yaml")+"limits: {memory: 64m}\n")
	theirs := p.running("theirs")
	server := p.mcp("--max-sandboxes", "2")
	server.call("create_sandbox", "theirs", toolArguments{}).exits(1).says("is taken").omits(p.inspect(theirs, "{{.Id}}"))
	server.exec("theirs", "true").exits(1).says("you have no sandbox")
	server.create("a").says("Its own checkout", "memory 64MiB")
	p.checkVerdict(p.sandboxes()["a"], "in-use", "is alive")

	const path, content = "new dir/it's \"x\"\n.txt", "one\r\n$HOME `id`\n"
	server.call("write_file", "a", toolArguments{"path": path, "content": content}).exits(0)
	assert.Check(t, is.Equal(server.call("read_file", "a", toolArguments{"path": path}).stdout, content))
	server.call("write_file", "a", toolArguments{"path": "/tmp/large", "content": strings.Repeat("x", 5<<20)}).exits(0)
	server.exec("a", "wc -c </tmp/large; id -u; pkill sleep; exit 3").exits(0).says("Exit code: 3", "5242880\n1234\n")
	server.call("write_file", "a", toolArguments{"path": "/etc/passwd", "content": strings.Repeat("x", 1<<20)}).exits(1).says("ermission denied")
	server.call("read_file", "a", toolArguments{"path": "/bin/sh"}).exits(1).says("binary")
	server.call("get_diff", "a", toolArguments{}).exits(0).says("+one", "+$HOME `id`").omits("leaves out")
	server.exec("a", "for i in 1 2 3; do echo out$i; echo err$i >&2; done").says("out1\nerr1\nout2\nerr2\nout3\nerr3\n")
	server.exec("a", "git branch side $(git -c user.name=a -c user.email=a@example.com commit-tree -p HEAD -m side HEAD^{tree}); seq 20000 >long")
	server.call("get_diff", "a", toolArguments{}).exits(0).says("too long", "-- FILE", "leaves out", "+side")
	server.exec("a", "git branch -D side; rm long")

	server.exec("a", "tail /dev/zero").says("Exit code: 137", "Out of memory", "64MiB")
	seconds := 5
	if onEmulatedEngine() {
		// The command has to start before it times out.
		seconds = 45
	}
	server.call("exec", "a", toolArguments{"command": "echo begun; sleep 601 | cat", "timeout_seconds": seconds}).
		exits(1).says(fmt.Sprintf("timed out after %ds", seconds), "begun")
	ctx, cancel := context.WithCancel(t.Context())
	go server.CallTool(ctx, &sdk.CallToolParams{Name: "exec", Arguments: toolArguments{"sandbox": p.container("a"), "command": "sleep 602 | cat"}}) //nolint:errcheck // It is cancelled.
	server.call("exec", "a", toolArguments{"command": "sleep 603 | cat", "background": true}).says("Command 1")
	processes := func() string { return p.docker("top", p.container("a")) }
	until(t, "both run", func() bool {
		return strings.Contains(processes(), "sleep 602") && strings.Contains(processes(), "sleep 603")
	})
	cancel()
	server.call("cancel_command", "a", toolArguments{"command_number": 1}).says("cancelled")
	until(t, "all three have ended", func() bool { return !strings.Contains(processes(), "sleep 60") })

	server.create("b")
	server.call("create_sandbox", "c", toolArguments{}).exits(1).says("the limit of 2 sandboxes")
	server.exec("b", "echo b >b.txt").says("Exit code: 0")
	p.must("sandboxes", "stop", p.container("b"))
	server.exec("b", "true").exits(1).says("is stopped")
	server.call("remove_sandbox", "b", toolArguments{}).exits(0).says("fetched to " + p.branch("b"))

	assert.NilError(t, server.Close())
	p.hasOnly("theirs")
	assert.Check(t, is.Equal(p.try("git", "show", p.branch("a")+":"+path).stdout, content))
}

func TestTheWorkOfAnMCPServerThatIsEndedIsSaved(t *testing.T) {
	p := parallel(t).withRepository()
	for short, signal := range map[string]syscall.Signal{"terminated": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		server := p.connectTo(p.command(p.plugin, "mcp", "--clone"))
		server.create(short)
		server.exec(short, "echo work >work.txt").says("Exit code: 0")
		assert.NilError(t, server.cmd.Process.Signal(signal))
		_ = server.Wait()
		_ = server.Close()
	}
	p.hasOnly("killed")
	p.must("prune", "-f", "--min-age", "0").says("is gone")
	for _, short := range []string{"terminated", "killed"} {
		assert.Check(t, is.Equal(p.try("git", "show", p.branch(short)+":work.txt").stdout, "work\n"))
	}
}
