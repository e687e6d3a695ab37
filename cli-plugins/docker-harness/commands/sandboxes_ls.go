package commands

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/config"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/ui/output"
)

type sandboxRow struct {
	inContext

	ID        string
	Name      string
	Project   string
	Role      string
	Run       string
	Title     string
	State     string
	Verdict   sandbox.Verdict
	Reason    string
	CreatedAt time.Time
	Image     string
	Outdated  bool
	ExitCode  *int `json:",omitempty"`
	OOMKilled bool
}

var sandboxesTable = output.Table[sandboxRow]{
	Header: []string{"SANDBOX ID", "NAME", "ROLE", "RUN", "IMAGE", "STATE", "VERDICT", "REASON"},
	Cells: func(r sandboxRow, o output.Options) []string {
		image, state := o.Clip(r.Image, 30), r.State
		if r.Outdated {
			image += " (outdated)"
		}
		if r.OOMKilled {
			state += " (memory kill)"
		}
		return []string{o.ID(r.ID), r.Name, o.Clip(r.Role, 20), o.Clip(r.Run, 20), image, state, string(r.Verdict), r.Reason}
	},
	Key: func(r sandboxRow, o output.Options) string { return o.ID(r.ID) },
}

type sandboxesListOptions struct {
	format   output.Options
	filter   filter[sandboxRow]
	contexts contexts
	all      bool
	minAge   *time.Duration
	idle     *time.Duration
}

func newSandboxesListCommand(a *app) *cobra.Command {
	var options sandboxesListOptions
	cmd := &cobra.Command{
		Use:     "ls [OPTIONS]",
		Aliases: []string{"list", "ps"},
		Short:   "List sandboxes, with whether each is still needed and why",
		Example: `
			docker harness sandboxes ls
			docker harness sandboxes ls -q --filter verdict=left-over
			docker harness sandboxes ls -a --format 'table {{.Name}}\t{{.Project}}\t{{.Reason}}'`,
		RunE: func(cmd *cobra.Command, _ []string) error { return runSandboxesList(cmd.Context(), a, options) },
	}
	cmd.Flags().BoolVarP(&options.all, "all", "a", false, "Also show other projects' and other runtimes' sandboxes")
	addListFlags[sandboxRow](cmd, &options.format)
	addMinAgeFlag(cmd, &options.minAge)
	a.addContextsFlag(cmd, &options.contexts)
	addIdleFlag(cmd, &options.idle)
	options.filter = addFilterFlag(cmd, map[string]filterKey[sandboxRow]{
		"name":    matches(func(r sandboxRow) string { return r.Name }),
		"role":    equals(func(r sandboxRow) string { return r.Role }),
		"run":     equals(func(r sandboxRow) string { return r.Run }),
		"verdict": oneOf(func(r sandboxRow) sandbox.Verdict { return r.Verdict }, sandbox.Verdicts...),
	})
	return cmd
}

func runSandboxesList(ctx context.Context, a *app, options sandboxesListOptions) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	sites := a.sites(options.contexts)
	rows := slices.Concat(onEach(ctx, sites, func(_ int, s *site) ([]sandboxRow, error) { return listSandboxes(ctx, s, cfg, options) })...)
	if noneAnswered(sites) {
		return failuresOf(sites)
	}
	if len(rows) == 0 && !options.all && options.format.ForPeople() && a.Out().IsTerminal() {
		defer a.notef("Project %s has no sandboxes. \"docker harness run -d\" makes one, and -a shows other projects'.", cfg.Project)
	}
	return cmp.Or(withContexts(sandboxesTable, options.contexts).Print(a.Out(), options.format, options.filter.apply(rows)), failuresOf(sites))
}

func listSandboxes(ctx context.Context, at *site, cfg *config.Config, options sandboxesListOptions) ([]sandboxRow, error) {
	survey, err := sandbox.Read(ctx, at.api, sandbox.Query{Project: cfg.Project, Others: options.all, Idle: options.idle, Current: cfg.References()})
	policy := cfg.Policy()
	policy.MinAge, policy.Idle = orElse(options.minAge, policy.MinAge), options.idle
	rows := make([]sandboxRow, len(survey.Sandboxes))
	for i, s := range survey.Sandboxes {
		rows[i] = rowOf(s, sandbox.Judge(s, policy, survey.Host.Now()))
		rows[i].Context = at.context
	}
	return rows, err
}

func rowOf(s sandbox.Sandbox, judgement sandbox.Judgement) sandboxRow {
	row := sandboxRow{
		ID: s.ID, Name: s.Name, Project: s.Project(), Role: s.Role(), Run: s.Run(), Title: s.Title(),
		State: string(s.State), Verdict: judgement.Verdict, Reason: judgement.Reason,
		CreatedAt: s.Created.UTC(), Image: s.Image, Outdated: s.Outdated, OOMKilled: s.OOMKilled(),
	}
	if s.Exited() {
		row.ExitCode = &s.ExitCode
	}
	return row
}
