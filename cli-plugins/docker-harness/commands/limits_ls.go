package commands

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/project"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
)

// limitFields are limits as they appear in JSON. A limit that is not set is left out.
type limitFields struct {
	CPUs        *float64 `json:",omitempty"`
	MemoryBytes *int64   `json:",omitempty"`
	PIDs        *int64   `json:",omitempty"`
	DiskBytes   *int64   `json:",omitempty"`
}

func limitFieldsOf(values limits.Caps) limitFields {
	return limitFields{
		CPUs:        usage.UnlessZero(float64(values[limits.CPUs]) / units.NanoPerCPU),
		MemoryBytes: usage.UnlessZero(values[limits.Memory]),
		PIDs:        usage.UnlessZero(values[limits.PIDs]),
		DiskBytes:   usage.UnlessZero(values[limits.Disk]),
	}
}

type limitsRow struct {
	ID   string
	Name string
	limitFields

	DiskEnforcedBy limits.Enforcer `json:",omitempty"`
	DiskQuotaBytes *int64          `json:",omitempty"`

	sandbox limits.Sandbox
}

var limitsTable = output.Table[limitsRow]{
	Header: []string{"SANDBOX ID", "NAME", "CPUS", "MEMORY", "PIDS", "DISK", "DISK ENFORCED BY", "NOTE"},
	Cells: func(r limitsRow, o output.Options) []string {
		if r.sandbox.Err != nil {
			return []string{o.ID(r.ID), r.Name, "", "", "", "", "", r.sandbox.Err.Error()}
		}
		cells := []string{o.ID(r.ID), r.Name}
		for _, resource := range limits.Resources() {
			cell := resource.Format(r.sandbox.Caps[resource])
			if slices.Contains(r.sandbox.ByName, resource) {
				cell += " (its own)"
			}
			cells = append(cells, cell)
		}
		cells = append(cells, describeDiskEnforcement(r.sandbox.Disk, r.sandbox.Caps[limits.Disk]))
		switch {
		case len(r.sandbox.Over) > 0:
			return append(cells, "above the project's limits")
		case !r.sandbox.Running:
			return append(cells, "not running")
		case r.sandbox.Disk.AllowedBytes > r.sandbox.Caps[limits.Disk]:
			return append(cells, "was over its disk limit, and may use "+units.Memory(r.sandbox.Disk.AllowedBytes)+" until unkeep")
		}
		return append(cells, "")
	},
	Key: func(r limitsRow, o output.Options) string { return o.ID(r.ID) },
}

func describeDiskEnforcement(disk limits.DiskEnforcement, limit int64) string {
	described := map[limits.Enforcer]string{
		limits.ByQuota: "the engine's quota", limits.ByRun: "measuring (run)", limits.ByWatch: "measuring (watch)", limits.ByNothing: "nothing",
	}[disk.By]
	quota := units.Memory(disk.QuotaBytes)
	switch {
	case disk.QuotaBytes == 0, disk.By == limits.ByQuota && disk.QuotaBytes == limit:
		return described
	case disk.By == limits.ByQuota, limit == 0:
		return "the engine's quota of " + quota
	}
	return described + "; a quota of " + quota + " covers only its writable layer"
}

func newLimitsListCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:     "ls [OPTIONS]",
		Aliases: []string{"list"},
		Short:   "Show the limits of the project and of each sandbox, and compare their sum with what the engine has",
		Example: `
			docker harness limits ls
			docker harness limits ls --format json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runLimitsList(cmd.Context(), a, format) },
	}
	addListFlags[limitsRow](cmd, &format)
	return cmd
}

func runLimitsList(ctx context.Context, a *app, format output.Options) error {
	p, b, err := a.openBackend()
	if err != nil {
		return err
	}
	report, err := a.clientOf(p, b).Limits(ctx)
	if err != nil {
		return cannotStart(err)
	}
	a.notes(report.Notes)
	a.warn(report.CheckEnforced(report.Caps))
	if format.IsDefaultTable() {
		if err := output.Columns(a.Out(), projectLimits(p, report)); err != nil {
			return err
		}
		a.printf("")
	}
	rows := make([]limitsRow, len(report.Sandboxes))
	for i, s := range report.Sandboxes {
		rows[i] = limitsRow{
			ID: s.ID, Name: s.Name, limitFields: limitFieldsOf(s.Caps), sandbox: s,
			DiskEnforcedBy: s.Disk.By, DiskQuotaBytes: usage.UnlessZero(s.Disk.QuotaBytes),
		}
	}
	return limitsTable.Print(a.Out(), format, rows)
}

func projectLimits(p *project.Project, report limits.Report) [][]string {
	lines := [][]string{{"RESOURCE", "PROJECT'S LIMIT", "SOURCE", "SUM OF RUNNING SANDBOXES"}}
	for _, r := range limits.Resources() {
		sum, unlimited := report.Committed(r)
		total := "0"
		if sum > 0 {
			total = r.Format(sum)
		}
		if all := report.Engine[r]; all > 0 {
			total += fmt.Sprintf(" of the engine's %s", r.Format(all))
		}
		if unlimited > 0 {
			total += fmt.Sprintf(", and %s without a limit", text.Count(unlimited, "sandbox"))
		}
		source := report.Source(r, p.Source("limits."+string(r)))
		limit := r.Format(report.Caps[r])
		if report.Caps[r] > 0 && slices.Contains(report.Unenforced, r) {
			limit += " (not enforced)"
		}
		lines = append(lines, []string{string(r), limit, source, total})
	}
	return lines
}
