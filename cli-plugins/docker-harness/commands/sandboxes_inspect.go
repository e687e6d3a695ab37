package commands

import (
	"cmp"
	"context"
	"time"

	"github.com/docker/cli/cli"
	"github.com/spf13/cobra"

	"github.com/docker-harness/docker-harness/internal/backend/marks"
	"github.com/docker-harness/docker-harness/internal/lifecycle/owner"
	"github.com/docker-harness/docker-harness/internal/sandbox"
	"github.com/docker-harness/docker-harness/internal/ui/output"
	"github.com/docker-harness/docker-harness/limits"
)

// sandboxDetails holds no variable's value and no label but ours, since either can be a secret.
type sandboxDetails struct {
	sandboxRow
	capFields

	Workdir     string
	ImageID     string
	StartedAt   time.Time `json:",omitzero"`
	FinishedAt  time.Time `json:",omitzero"`
	Owner       owner.Status
	LeaseEndsAt time.Time `json:",omitzero"`
	Execs       int
	Marks       []markDetails
	Mounts      []mountDetails
	EnvNames    []string
}

type markDetails struct {
	Kind      marks.Kind
	CreatedAt time.Time
	Fields    map[marks.Field]string `json:",omitempty"`
}

type mountDetails struct {
	Type, Source, Destination string
	ReadOnly                  bool
}

func newSandboxesInspectCommand(a *app) *cobra.Command {
	var format output.Options
	cmd := &cobra.Command{
		Use:   "inspect [OPTIONS] SANDBOX...",
		Short: "Show all that is known of sandboxes",
		Example: `
			docker harness sandboxes inspect coder-1
			docker harness sandboxes inspect --format '{{.Owner.State}}' coder-1`,
		Args:              cli.RequiresMinArgs(1),
		ValidArgsFunction: a.completeSandboxes,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runSandboxesInspect(cmd.Context(), a, format, args)
		},
	}
	addFormatFlag[sandboxDetails](cmd, &format)
	return cmd
}

func runSandboxesInspect(ctx context.Context, a *app, format output.Options, names []string) error {
	cfg, api, err := a.open()
	if err != nil {
		return err
	}
	survey, err := sandbox.Read(ctx, api, sandbox.Query{Project: cfg.Project, Names: names, Current: cfg.References()})
	if err != nil {
		return cannotStart(err)
	}
	all := make([]sandboxDetails, len(survey.Sandboxes))
	for i, s := range survey.Sandboxes {
		all[i] = detailsOf(s, sandbox.Judge(s, cfg.Policy(), survey.Host.Now()))
	}
	if format.ForPeople() {
		return output.JSON(a.Out(), all, "    ")
	}
	format.NoTrunc = true
	return output.Table[sandboxDetails]{}.Print(a.Out(), format, all)
}

func detailsOf(s sandbox.Sandbox, judgement sandbox.Judgement) sandboxDetails {
	d := sandboxDetails{
		sandboxRow: rowOf(s, judgement),
		Workdir:    s.Labels[sandbox.LabelWorkdir], ImageID: s.ImageID,
		StartedAt: s.Started, FinishedAt: s.Finished,
		Owner: s.Owner, LeaseEndsAt: s.Lease().Ends.UTC(), Execs: s.Execs,
		Marks: []markDetails{}, Mounts: []mountDetails{}, EnvNames: s.EnvNames(),
	}
	for _, m := range s.Marks {
		d.Marks = append(d.Marks, markDetails{Kind: m.Kind, CreatedAt: m.Created.UTC(), Fields: m.Fields})
	}
	if s.Details == nil {
		return d
	}
	d.capFields = capFieldsOf(limits.Of(s.Details.HostConfig.Resources))
	for _, m := range s.Details.Mounts {
		d.Mounts = append(d.Mounts, mountDetails{Type: string(m.Type), Source: cmp.Or(m.Name, m.Source), Destination: m.Destination, ReadOnly: !m.RW})
	}

	return d
}
