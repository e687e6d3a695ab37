package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
)

// Process is one process of a sandbox. Its PIDs are those of the engine's host, as in docker top.
type Process struct {
	PID      int
	PPID     int
	Kind     Kind
	RSSBytes int64
	// CPUPercent is a percentage of one core, averaged since the process started.
	CPUPercent float64
	CPUSeconds int64
	// Exec is the ID of the exec that it belongs to, and is empty for the processes of the sandbox's own command.
	Exec    string `json:",omitempty"`
	Command string
	Depth   int `json:"-"`

	session int
}

// Top returns a sandbox's processes, each after its parent.
func Top(ctx context.Context, api client.APIClient, host engine.Host, s containers.Sandbox) ([]Process, error) {
	if s.Details == nil || !s.Running() {
		return nil, cmp.Or(s.Unreadable, fmt.Errorf("%s is not running", s.Name))
	}
	if err := cmp.Or(host.CheckMeasures(), s.CheckSharesKernel()); err != nil {
		return nil, fmt.Errorf("its processes are not known, because %w. Try: docker harness exec %s ps", err, s.Name)
	}
	options := client.ContainerTopOptions{Arguments: []string{"-o", "pid,ppid,sid,rss,pcpu,cputimes,args"}}
	table, err := engine.CallOn(ctx, api.ContainerTop, s.ID, options)
	if err != nil {
		return nil, fmt.Errorf("listing its processes: %w", err)
	}
	execs, err := engine.Execs(ctx, api, s.Details)
	if err != nil {
		return nil, fmt.Errorf("inspecting its execs: %w", err)
	}
	children, listed := map[int][]Process{}, map[int]bool{}
	var all []Process
	for _, row := range table.Processes {
		p, err := parseProcess(row)
		if err != nil {
			return nil, fmt.Errorf("reading the engine's list of processes: %w", err)
		}
		// An exec leads a session, which its processes stay in even once they are orphaned.
		i := slices.IndexFunc(execs, func(e client.ExecInspectResult) bool { return e.PID == p.session })
		if i >= 0 {
			p.Exec = execs[i].ID
		}
		p.Command = s.Mask(p.Command)
		all, listed[p.PID] = append(all, p), true
	}
	slices.SortFunc(all, func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
	const outside = -1
	for _, p := range all {
		parent := p.PPID
		if !listed[parent] {
			parent = outside
		}
		children[parent] = append(children[parent], p)
	}
	return descend(children, Process{PID: outside, Depth: -1}), nil
}

func descend(children map[int][]Process, parent Process) []Process {
	var tree []Process
	for _, p := range children[parent.PID] {
		p.Depth, p.Exec = parent.Depth+1, cmp.Or(p.Exec, parent.Exec)
		tree = append(append(tree, p), descend(children, p)...)
	}
	return tree
}

func parseProcess(row []string) (Process, error) {
	if len(row) != 7 {
		return Process{}, fmt.Errorf("a row has %d columns", len(row))
	}
	var failures []error
	number := func(column int) float64 {
		n, err := strconv.ParseFloat(row[column], 64)
		failures = append(failures, err)
		return n
	}
	p := Process{
		PID: int(number(0)), PPID: int(number(1)), session: int(number(2)), RSSBytes: int64(number(3)) << 10,
		CPUPercent: number(4), CPUSeconds: int64(number(5)), Command: row[6], Kind: kindOf(row[6]),
	}
	return p, errors.Join(failures...)
}

// Total is the sum of some processes.
type Total struct {
	Name       string
	Processes  int
	RSSBytes   int64
	CPUPercent float64
}

// SumByKind adds up the processes of each kind. The kind that uses the most memory comes first.
func SumByKind(processes []Process) []Total {
	return sumBy(processes, func(p Process) string { return string(p.Kind) })
}

// SumByExec adds up the processes of each exec, and those of the sandbox's own command.
// The group that uses the most memory comes first.
func SumByExec(processes []Process) []Total {
	names := map[string]string{"": "its own command"}
	for _, p := range processes {
		if names[p.Exec] == "" {
			program, _, _ := strings.Cut(p.Command, " ")
			names[p.Exec] = fmt.Sprintf("exec %.12s (%s)", p.Exec, program)
		}
	}
	return sumBy(processes, func(p Process) string { return names[p.Exec] })
}

// sumBy adds up the processes that share a name, the largest sum first.
func sumBy(processes []Process, name func(Process) string) []Total {
	var totals []Total
	for _, p := range processes {
		i := slices.IndexFunc(totals, func(t Total) bool { return t.Name == name(p) })
		if i < 0 {
			i, totals = len(totals), append(totals, Total{Name: name(p)})
		}
		totals[i].Processes++
		totals[i].RSSBytes += p.RSSBytes
		totals[i].CPUPercent += p.CPUPercent
	}
	slices.SortStableFunc(totals, func(a, b Total) int { return cmp.Compare(b.RSSBytes, a.RSSBytes) })
	return totals
}
