package usage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"gotest.tools/v3/assert"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/dockertest"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

func TestTopOrdersAndAddsUpProcesses(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", "shop", 0, 1)
	exec, err := api.ExecInspect(t.Context(), api.AddExec("box"), client.ExecInspectOptions{})
	assert.NilError(t, err)
	api.SetTop("box", nil,
		strings.Fields(fmt.Sprintf("%d 1 %[1]d 8 0.5 1 bash", exec.PID)),
		strings.Fields("9000 10 10 1 2.0 1 git"), strings.Fields("10 1 10 2 1.0 1 claude"))
	s, _, err := containers.Find(t.Context(), api, "shop", "box")
	assert.NilError(t, err)

	processes, err := Top(t.Context(), api, engine.Host{}, s)
	assert.NilError(t, err)
	assert.Assert(t, processes[1].Command == "git" && processes[1].Depth == 1)
	assert.Equal(t, SumByKind(processes)[1], Total{"agent-runtime", 1, 2 << 10, 1})
	assert.DeepEqual(t, SumByExec(processes), []Total{
		{"exec " + exec.ID[:12] + " (bash)", 1, 8 << 10, 0.5}, {"its own command", 2, 3 << 10, 3},
	})

	api.SetTop("box", nil, []string{"10", "claude"})
	_, err = Top(t.Context(), api, engine.Host{}, s)
	assert.ErrorContains(t, err, "a row has 2 columns")
}

func TestKernelRunsAScriptOnlyInTheProjectsSandbox(t *testing.T) {
	api := dockertest.New()
	addSandbox(api, "box", "shop", 0, 1<<20)
	api.OnExec(func(exec dockertest.Exec) int {
		fmt.Fprint(exec.Stdout, "memory.swap.current 2097152\n/proc/loadavg 1 2 3 4/5\nio.pressure some avg10=7 avg60=8\n")
		return 0
	})
	s, _, err := containers.Find(t.Context(), api, "shop", "box")
	assert.NilError(t, err)
	all := []Figure{
		{"anonymous memory", "1MiB"},
		{"swap", "2MiB"},
		{"load of the host", "1 2 3"},
		{"disk pressure", "stalled 7% of the last 10s, 8% of the last minute"},
	}
	for project, want := range map[string][]Figure{"shop": all, "other": all[:1]} {
		figures, err := Kernel(t.Context(), api, s, project)
		assert.NilError(t, err)
		assert.DeepEqual(t, figures, want)
	}
}
