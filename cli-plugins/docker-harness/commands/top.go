package commands

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/docker/containers"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/usage"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

var processTable = output.Table[usage.Process]{
	Header: []string{"PID", "KIND", "MEMORY", "CPU", "CPU TIME", "COMMAND"},
	Cells: func(p usage.Process, o output.Options) []string {
		return []string{
			strconv.Itoa(p.PID), string(p.Kind), units.Memory(p.RSSBytes), fmt.Sprintf("%.1f%%", p.CPUPercent),
			fmt.Sprintf("%ds", p.CPUSeconds), output.TreeIndent(p.Depth) + o.Truncate(p.Command, 80),
		}
	},
	Key: func(p usage.Process, _ output.Options) string { return strconv.Itoa(p.PID) },
}

func newTopCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:   "top [OPTIONS] SANDBOX",
		Short: "Show a sandbox's processes, with totals for each kind and each exec",
		Example: `
			docker harness top coder-1
			docker harness top coder-1 --format json`,
		Args:              cli.ExactArgs(1),
		ValidArgsFunction: a.completeSandboxes,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runTop(cmd.Context(), a, format, args[0])
		},
	}
	addListFlags[usage.Process](cmd, &format)
	return cmd
}

func runTop(ctx context.Context, a *app, format output.Options, name string) error {
	cfg, api, err := a.openEngine()
	if err != nil {
		return err
	}
	s, host, err := containers.Find(ctx, api, cfg.Project, name)
	if err != nil {
		return cannotStart(err)
	}
	processes, err := usage.Top(ctx, api, host, s)
	if err != nil {
		return err
	}
	if err := processTable.Print(a.Out(), format, processes); err != nil || !format.IsDefaultTable() {
		return err
	}
	figures, err := usage.Kernel(ctx, api, s, cfg.Project)
	var kernel [][]string
	for _, figure := range figures {
		kernel = append(kernel, []string{figure.Name, figure.Value})
	}
	for _, table := range [][][]string{
		processTotals("KIND", usage.SumByKind(processes)),
		processTotals("STARTED BY", usage.SumByExec(processes)),
		kernel,
	} {
		a.printf("")
		err = cmp.Or(err, output.Columns(a.Out(), table))
	}
	return err
}

func processTotals(heading string, totals []usage.Total) [][]string {
	lines := [][]string{{heading, "PROCESSES", "MEMORY", "CPU"}}
	for _, t := range totals {
		cpu := fmt.Sprintf("%.1f%%", t.CPUPercent)
		lines = append(lines, []string{t.Name, strconv.Itoa(t.Processes), units.Memory(t.RSSBytes), cpu})
	}
	return lines
}
