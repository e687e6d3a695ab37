package usage

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/sandbox"
)

func TestKindOf(t *testing.T) {
	for command, want := range map[string]Kind{
		"claude --resume": Agent,
		"node --no-warnings /usr/lib/node_modules/@anthropic-ai/claude-code/cli.js": Agent,
		"/usr/bin/python3.12 -m pytest -x":                                          Toolchain,
		"npm install":                                                               Toolchain,
		"node /w/node_modules/typescript/lib/tsserver.js":                           LanguageServer,
		"rg claude":                          Search,
		"/opt/chrome --type=renderer":        Browser,
		"/usr/lib/git-core/git-remote-https": Git,
		"-bash":                              Terminal,
		"sh -c git status":                   Terminal,
		"tmux: server":                       Terminal,
		"ollama serve":                       LocalModel,
		"dockerd":                            NestedContainer,
		"node server.js":                     Other,
		"":                                   Other,
	} {
		assert.Check(t, is.Equal(kindOf(command), want), command)
	}
}

func TestCPUIsBlankWhenItCannotBeKnown(t *testing.T) {
	at := func(second, cpuSeconds, started int64) sample {
		return sample{backend.Counters{Read: time.Unix(second, 0), CPU: time.Duration(cpuSeconds) * time.Second}, time.Unix(started, 0)}
	}
	cpu := func(before, now sample) *float64 { return useOf(sandbox.Sandbox{}, before, now).CPUPercent }
	assert.Equal(t, *cpu(at(10, 5, 1), at(12, 8, 1)), 150.0)
	assert.Assert(t, cpu(sample{}, at(12, 8, 1)) == nil)
	assert.Assert(t, cpu(at(10, 5, 1), at(12, 1, 1)) == nil)
	assert.Assert(t, cpu(at(10, 0, 1), at(12, 1, 11)) == nil)
}

func TestQuiet(t *testing.T) {
	before := sample{Counters: backend.Counters{Read: time.Unix(100, 0)}}
	quietAfter := func(change func(*sample)) bool {
		now := sample{Counters: backend.Counters{Read: time.Unix(103, 0)}}
		change(&now)
		return useOf(sandbox.Sandbox{}, before, now).Quiet()
	}
	assert.Check(t, quietAfter(func(s *sample) { s.CPU = 200 * time.Microsecond }))
	for what, change := range map[string]func(*sample){
		"CPU time":        func(s *sample) { s.CPU = time.Millisecond },
		"a write":         func(s *sample) { s.DiskBytes = 512 },
		"a new process":   func(s *sample) { s.PIDs = 1 },
		"a restart":       func(s *sample) { s.started = time.Unix(101, 0) },
		"a failed sample": func(s *sample) { s.Read = time.Time{} },
	} {
		assert.Check(t, !quietAfter(change), what)
	}
}
