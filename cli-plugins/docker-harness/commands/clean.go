package commands

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

var cleanTable = output.Table[storage.Outcome]{
	Header: []string{"CATEGORY", "FREES", "FILES", "FAILED", "KEPT"},
	Cells: func(o storage.Outcome, _ output.Options) []string {
		var kept []string
		for _, reason := range slices.Sorted(maps.Keys(o.KeptBecause)) {
			kept = append(kept, fmt.Sprintf("%d %s", o.KeptBecause[reason], reason))
		}
		return []string{
			string(o.Category), units.Disk(o.FreedBytes), strconv.Itoa(o.Removed), strconv.Itoa(o.Failed),
			strings.Join(kept, "; "),
		}
	},
}

var cleanPathsTable = output.Table[storage.Path]{
	Header: []string{"ACTION", "CATEGORY", "SIZE", "PATH", "REASON"},
	Cells: func(p storage.Path, _ output.Options) []string {
		reason := p.Reason
		if p.Cause != "" {
			reason += " (" + p.Cause + ")"
		}
		return []string{string(p.Action), string(p.Category), units.Disk(p.Bytes), p.Path, reason}
	},
}

type cleanOptions struct {
	scanOptions
	consent

	paths bool
}

// cleaning is a plan or its result.
type cleaning interface {
	Outcomes() []storage.Outcome
	Paths() []storage.Path
}

// checkFormat runs after all flags are read, because the fields that a template may use depend on --paths.
func (o cleanOptions) checkFormat() error {
	if o.paths {
		return output.CheckFormat[storage.Path](o.format)
	}
	return output.CheckFormat[storage.Outcome](o.format)
}

func (o cleanOptions) printRows(w io.Writer, format output.Options, c cleaning) error {
	if o.paths {
		return cleanPathsTable.Print(w, format, c.Paths())
	}
	return cleanTable.Print(w, format, c.Outcomes())
}

func newCleanCommand(a *app) *cobra.Command {
	var options cleanOptions
	cmd := &cobra.Command{
		Use:   "clean [OPTIONS] SANDBOX [CATEGORY...]",
		Short: "Remove caches and temporary files inside a running sandbox",
		Long: "Remove the files of some categories inside a running sandbox. If you name no category, it removes " +
			"the files that programs create again when they need them: logs, scratch, package-stores and build-caches.\n\n" +
			"It keeps the files that are open, that are in a process's working directory, or that the workspace links to.\n\n" +
			"It shows its plan and asks first. Without a terminal, it only shows the plan, unless you use -f.",
		Example: `
			docker harness clean coder-1
			docker harness clean --dry-run --paths coder-1
			docker harness clean -f coder-1 model-weights --min-age 0`,
		Args: cli.RequiresMinArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return a.completeSandboxes(cmd, args, typed)
			}
			var names []string
			for _, category := range storage.CategoriesOf(storage.Safe, storage.Confirm) {
				names = append(names, string(category))
			}
			return offer(names, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return runClean(cmd.Context(), a, options, args[0], args[1:])
		},
	}
	options.consent.addFlags(cmd.Flags())
	options.scanOptions.addFlags(cmd)
	cmd.Flags().BoolVar(&options.paths, "paths", false, "List each file, and the reason for each one that is kept")
	cmd.Flags().StringVar(&options.format.Format, "format", "", formatHelp)
	return cmd
}

func runClean(ctx context.Context, a *app, options cleanOptions, name string, categoryNames []string) error {
	if err := options.checkFormat(); err != nil {
		return withCode(exitUsage, fmt.Errorf("--format: %w", err))
	}
	categories, err := storage.ParseCleanable(categoryNames)
	if err != nil {
		return withCode(exitUsage, err)
	}
	cfg, api, err := a.openEngine()
	if err != nil {
		return err
	}
	if !options.dryRun {
		if err := a.clientOn(cfg, api).Check(ctx); err != nil {
			return cannotStart(err)
		}
	}
	scanner, host, err := options.scanner(ctx, cfg, api, name)
	if err != nil {
		return err
	}
	hideProgress := a.showScanProgress(scanner)
	plan, err := scanner.PlanClean(ctx, host, categories, orElse(options.minAge, cfg.Sandboxes.MinAge))
	hideProgress()
	if err != nil {
		return err
	}
	for _, category := range categories {
		if category.Loss() != "" {
			a.notef("Cleaning %s: %s.", category, category.Loss())
		}
	}
	if plan.Empty() || !options.given() && !options.asks(a) {
		summary := "Would remove %s and free %s"
		if plan.Empty() {
			summary = "Nothing to clean (%s, %s)"
		}
		err := a.printCleaned(options, summary, plan)
		if !plan.Empty() {
			a.notef("%s", options.dryRunNote())
		}
		return err
	}
	if !options.given() {
		err := options.printRows(a.Err(), output.Options{}, plan)
		if err != nil || !a.confirm(ctx, "\nRemove these files?") {
			a.notef("Nothing was changed.")
			return err
		}
	}
	result, err := scanner.Clean(ctx, plan)
	if err != nil {
		return err
	}
	return a.printCleaned(options, "Removed %s; freed %s", result)
}

func (a *app) printCleaned(options cleanOptions, summary string, c cleaning) error {
	if err := options.printRows(a.Out(), options.format, c); err != nil {
		return err
	}
	total := storage.Sum(c.Outcomes())
	a.printTotal(options.format, fmt.Sprintf(summary, text.Count(total.Removed, "file"), units.Disk(total.FreedBytes)))
	if total.Failed > 0 {
		return errReported
	}
	return nil
}
