package commands

import (
	"fmt"
	"strconv"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type statsRow struct {
	inContext
	usage.Use

	host *engine.Host
}

// statsTable draws a bar against the cap, or against the whole engine where there is none.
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
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	return output.Table[statsRow]{
		Header: []string{"SANDBOX ID", "NAME", "CPU / CAP", "MEMORY / CAP", "PIDS / CAP", "NOTE"},
		Cells: func(r statsRow, o output.Options) []string {
			var cpuShare, memoryShare *float64
			if r.CPUPercent != nil {
				cpuShare = new(*r.CPUPercent / 100 / orElse(r.CPUs, float64(r.host.NCPU)))
			}
			if r.MemoryBytes != nil {
				memoryShare = new(float64(*r.MemoryBytes) / float64(orElse(r.MemoryLimitBytes, r.host.MemTotal)))
			}
			var note string
			if r.OOMKilled {
				note = "memory kill"
			}
			return []string{
				o.ID(r.ID), r.Name,
				gauge(known(r.CPUPercent, percent), known(r.CPUs, func(cpus float64) string { return fmt.Sprintf("%.0f%%", 100*cpus) }), cpuShare),
				gauge(known(r.MemoryBytes, units.Memory), known(r.MemoryLimitBytes, units.Memory), memoryShare),
				gauge(known(r.PIDs, count), known(r.PIDsLimit, count), nil), note,
			}
		},
		Key: func(r statsRow, o output.Options) string { return o.ID(r.ID) },
	}
}
