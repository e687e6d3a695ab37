package commands

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker-harness/docker-harness/internal/backend"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type statsRow struct {
	inContext
	usage.Use

	host *backend.Host
}

// drawStats returns one screen: a table of all the engines' sandboxes, followed by a summary of each engine.
func drawStats(options statsOptions, sites []*site, readings []usage.Reading, withBars bool) (string, error) {
	var rows []statsRow
	var footer []string
	for i, s := range sites {
		for _, use := range readings[i].Uses {
			rows = append(rows, statsRow{inContext: inContext{s.context}, Use: use, host: &readings[i].Host})
		}
		var lines []string
		if s.err == nil {
			lines = append([]string{describeTotal(readings[i])}, describeCapacity(readings[i].Capacity)...)
		} else if !options.noStream {
			lines = []string{text.ErrorOnOneLine(s.err)}
		}
		for _, line := range lines {
			footer = append(footer, strings.TrimPrefix(s.context+": "+line, ": "))
		}
	}
	var frame strings.Builder
	err := withContexts(statsTable(withBars), options.contexts).Print(&frame, options.format, rows)
	if options.format.IsDefaultTable() && len(footer) > 0 {
		fmt.Fprintf(&frame, "\n%s\n", text.EscapeLines(strings.Join(footer, "\n")))
	}
	return frame.String(), err
}

func describeTotal(r usage.Reading) string {
	if len(r.Uses) == 0 {
		return "No sandbox is running"
	}
	cpus := known(r.Total.CPUPercent, func(percent float64) string { return fmt.Sprintf("%.2f", percent/100) })
	memory := cmp.Or(known(r.Total.MemoryBytes, units.Memory), "an unknown amount")
	if r.MemoryBytes == 0 {
		return fmt.Sprintf("Total: %s CPUs, and %s of memory", cmp.Or(cpus, "an unknown number of"), memory)
	}
	return fmt.Sprintf("Total: %s of the engine's %s CPUs, and %s of its %s of memory",
		cmp.Or(cpus, "an unknown share"), units.CPUs(r.NanoCPUs), memory, units.Memory(r.MemoryBytes))
}

func describeCapacity(c usage.Capacity) (lines []string) {
	switch {
	case errors.Is(c.Err, errors.ErrUnsupported):
		return nil
	case c.Err != nil:
		return []string{fmt.Sprintf("Cannot tell how many more sandboxes fit: %v", c.Err)}
	}
	return []string{fmt.Sprintf("Room for %s, with %s each. %s", text.Count(int(c.Sandboxes), "more sandbox"), units.Memory(c.BytesEach), c.Memory)}
}

// statsTable can draw bars. A full bar is the limit, or all that the engine has if there is no limit.
func statsTable(bars bool) output.Table[statsRow] {
	gauge := func(used, limit string, share *float64) string {
		if limit != "" {
			used += " / " + limit
		}
		if bars && share != nil {
			return output.Bar(*share, 10) + " " + used
		}
		return used
	}
	percent := func(p float64) string { return fmt.Sprintf("%.1f%%", p) }
	cpuLimit := func(cpus float64) string { return fmt.Sprintf("%.0f%%", 100*cpus) }
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	return output.Table[statsRow]{
		Header: []string{"SANDBOX ID", "NAME", "CPU / LIMIT", "MEMORY / LIMIT", "PIDS / LIMIT", "NOTE"},
		Cells: func(r statsRow, o output.Options) []string {
			var cpuShare, memoryShare *float64
			if whole := orElse(r.CPUs, float64(r.host.NanoCPUs)/units.NanoPerCPU); r.CPUPercent != nil && whole > 0 {
				cpuShare = new(*r.CPUPercent / 100 / whole)
			}
			if whole := orElse(r.MemoryLimitBytes, r.host.MemoryBytes); r.MemoryBytes != nil && whole > 0 {
				memoryShare = new(float64(*r.MemoryBytes) / float64(whole))
			}
			var notes []string
			if r.OOMKilled {
				notes = append(notes, "memory kill")
			}
			if r.AtProcessLimit {
				notes = append(notes, atProcessLimit)
			}
			return []string{
				o.ID(r.ID), r.Name,
				gauge(known(r.CPUPercent, percent), known(r.CPUs, cpuLimit), cpuShare),
				gauge(known(r.MemoryBytes, units.Memory), known(r.MemoryLimitBytes, units.Memory), memoryShare),
				gauge(known(r.PIDs, count), known(r.PIDsLimit, count), nil), strings.Join(notes, ", "),
			}
		},
		Key: func(r statsRow, o output.Options) string { return o.ID(r.ID) },
	}
}
