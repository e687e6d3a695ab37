package usage

import (
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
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
		stats := container.StatsResponse{Read: time.Unix(second, 0)}
		stats.CPUStats.CPUUsage.TotalUsage = uint64(cpuSeconds) * 1e9
		return sample{stats: stats, started: time.Unix(started, 0)}
	}
	cpu := func(before, now sample) *float64 { return useOf(containers.Sandbox{}, before, now).CPUPercent }
	assert.Equal(t, *cpu(at(10, 5, 1), at(12, 8, 1)), 150.0)
	assert.Assert(t, cpu(sample{}, at(12, 8, 1)) == nil)
	assert.Assert(t, cpu(at(10, 5, 1), at(12, 1, 1)) == nil)
	assert.Assert(t, cpu(at(10, 0, 1), at(12, 1, 11)) == nil)
}
