package usage

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/sandbox"
)

// Figure is one of the kernel's figures on a sandbox, ready to be shown.
type Figure struct{ Name, Value string }

// kernelScript reads what the engine's own samples lack.
const kernelScript = `cd /sys/fs/cgroup
for file in memory.swap.current memory.stat cpu.pressure memory.pressure io.pressure \
	memory/memory.kmem.usage_in_bytes memory/memory.stat /proc/loadavg; do
	while read -r line; do echo "$file $line"; done <"$file"
done 2>/dev/null; true`

// Kernel returns the kernel's figures on a sandbox, and leaves out those that are not available.
// Some need a script inside the sandbox, which is run only if the sandbox belongs to the project.
func Kernel(ctx context.Context, api client.APIClient, s containers.Sandbox, project string) ([]Figure, error) {
	stats, err := engine.Stats(ctx, api, s.ID)
	if err != nil {
		return nil, fmt.Errorf("sampling it: %w", err)
	}
	var files kernelFiles
	if s.BelongsTo(project) && s.State == sandbox.StateRunning {
		out, _ := engine.Script{Text: kernelScript}.Output(ctx, api, s.ID)
		files = strings.Split(out, "\n")
	}
	var figures []Figure
	addBytes := func(name string, bytes *int64) {
		if bytes != nil {
			figures = append(figures, Figure{name, units.Memory(*bytes)})
		}
	}
	use := engine.CountersOf(stats)
	addBytes("anonymous memory", use.AnonBytes)
	addBytes("file cache", use.FileCacheBytes)
	addBytes("kernel memory", files.number("memory.stat kernel", "memory/memory.kmem.usage_in_bytes"))
	addBytes("swap", files.number("memory.swap.current", "memory/memory.stat total_swap"))
	if t := stats.CPUStats.ThrottlingData; t.Periods > 0 {
		figures = append(figures, Figure{"throttled", fmt.Sprintf("in %d of %d periods, for %s",
			t.ThrottledPeriods, t.Periods, time.Duration(t.ThrottledTime).Round(time.Millisecond))})
	}
	if load := files.fields("/proc/loadavg"); len(load) >= 3 {
		figures = append(figures, Figure{"load of the host", strings.Join(load[:3], " ")})
	}
	for _, resource := range [][2]string{{"CPU", "cpu"}, {"memory", "memory"}, {"disk", "io"}} {
		if some := files.fields(resource[1] + ".pressure some"); len(some) >= 2 {
			figures = append(figures, Figure{resource[0] + " pressure", fmt.Sprintf("stalled %s%% of the last 10s, %s%% of the last minute",
				strings.TrimPrefix(some[0], "avg10="), strings.TrimPrefix(some[1], "avg60="))})
		}
	}
	return figures, nil
}

// kernelFiles are the lines that kernelScript prints. Each starts with the name of its file.
type kernelFiles []string

func (k kernelFiles) fields(prefix string) []string {
	for _, line := range k {
		if rest, ok := strings.CutPrefix(line, prefix+" "); ok {
			return strings.Fields(rest)
		}
	}
	return nil
}

func (k kernelFiles) number(prefixes ...string) *int64 {
	for _, prefix := range prefixes {
		if n, err := strconv.ParseInt(strings.Join(k.fields(prefix), ""), 10, 64); err == nil {
			return &n
		}
	}
	return nil
}
