//go:build throwaway

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// cost is the median wall time of a command, and the most memory that any of its processes held.
type cost struct {
	wall time.Duration
	rss  int64
	// cpu is what its own processes used in the last round.
	cpu time.Duration
}

// timedCommand is one of the commands that a benchmark compares. prepare, if set, runs before each measurement.
type timedCommand struct {
	prepare func()
	command func() *exec.Cmd
}

func (p *project) shell(script string) timedCommand {
	return timedCommand{command: func() *exec.Cmd { return p.command("sh", "-c", script) }}
}

// measureInTurns runs the commands in turns, so that a change in the machine's speed affects them all equally.
func measureInTurns(b *testing.B, rounds int, commands ...timedCommand) []cost {
	b.Helper()
	walls := make([][]time.Duration, len(commands))
	costs := make([]cost, len(commands))
	for range rounds {
		for i, r := range commands {
			if r.prepare != nil {
				r.prepare()
			}
			cmd, began := r.command(), time.Now()
			out, err := cmd.CombinedOutput()
			walls[i] = append(walls[i], time.Since(began))
			assert.NilError(b, err, "%s: %s", cmd, out)
			costs[i].cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			costs[i].rss = max(costs[i].rss, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10)
		}
	}
	for i := range costs {
		costs[i].wall = median(walls[i])
	}
	return costs
}

// minRounds is the least number of rounds whose median a benchmark reports.
const minRounds = 5

func medianOf[T cmp.Ordered](measure func() T) T {
	figures := make([]T, minRounds)
	for i := range figures {
		figures[i] = measure()
	}
	return median(figures)
}

// medianTime times work that is no command. prepare runs before each round, and is not timed.
func medianTime(prepare, work func()) time.Duration {
	return medianOf(func() time.Duration {
		prepare()
		began := time.Now()
		work()
		return time.Since(began)
	})
}

func median[T cmp.Ordered](figures []T) T {
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}

// report prints a benchmark's results. It asserts nothing, because a busy machine would make it fail.
func report(b *testing.B, goal float64, costs []cost) {
	ours, theirs := costs[0], costs[1]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours.wall)/float64(theirs.wall), "x-ratio")
	b.ReportMetric(goal, "x-goal")
	b.ReportMetric(float64(ours.wall.Microseconds())/1000, "ms-ours")
	b.ReportMetric(float64(theirs.wall.Microseconds())/1000, "ms-peer")
	b.ReportMetric(float64(ours.cpu.Microseconds())/1000, "ms-own-cpu")
	b.ReportMetric(float64(ours.rss>>20), "MiB")
}

func benchProject(b *testing.B) *project {
	e := newThrowaway(b)
	p := e.project()
	p.try("ln", "-s", e.script("buildx"), p.home+"/docker/cli-plugins/").exits(0)
	return p
}

// cpuTime is how much CPU a process has used so far.
func cpuTime(b *testing.B, pid string) time.Duration {
	threads, err := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
	assert.NilError(b, err)
	var total time.Duration
	for _, path := range threads {
		var used time.Duration
		stat, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(stat), &used)
		total += used
	}
	return total
}

// processes lists the engine's daemon, its containerd and their shims, which all have its network namespace.
func (e *throwaway) processes() []string {
	holder, err := os.ReadFile(filepath.Join(filepath.Dir(strings.TrimPrefix(e.host, "unix://")), "holder"))
	assert.NilError(e.t, err)
	out, err := testCommand(e.t, "pgrep", "--ns", strings.TrimSpace(string(holder)), "--nslist", "net").Output()
	assert.NilError(e.t, err)
	return slices.Clip(strings.Fields(string(out)))
}
